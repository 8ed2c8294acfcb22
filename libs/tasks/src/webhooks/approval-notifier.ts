import { hash, randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { backoff, decodeJson, describeOnBehalfOf, encodeJson } from '#core';
import type { Listed, Log, Put, Store } from '#core';
import { repeat, type Clock } from '../clock.js';
import { heldInputIn } from '../model/approvals.js';
import { timePosition } from '../model/keys.js';
import { maskOf } from '../model/masking.js';
import type { LogEntry } from '../model/log.js';
import type { TaskRecord } from '../model/record.js';
import type { TaskSettings } from '../settings.js';
import { logFailure } from '../store/outage.js';
import type { TaskRepository } from '../store/repository.js';
import { signedHeaders, webhookSecret } from './standard-webhooks.js';

const receiver = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'expected an http or https URL' }),
  secret: webhookSecret.describe('Signs each request, as Standard Webhooks specifies.'),
  input: z
    .boolean()
    .default(false)
    .describe("Also sends the call's input, with its sensitive fields masked."),
});

export const approvalSettings = z
  .strictObject({
    notify: z
      .array(receiver)
      .refine((all) => new Set(all.map(({ url }) => url)).size === all.length, {
        error: 'expected each url only once',
      })
      .default([])
      .describe('Webhooks that are told when a call is held, decided or about to expire.'),
  })
  .prefault({});

type Receiver = z.output<typeof receiver>;

export interface NotifyOptions {
  readonly receivers: readonly Receiver[];
  /** Where people open the console, with no final slash. */
  readonly consoleUrl: string;
  /** Resolves to the status of the reply. */
  readonly post: (
    url: string,
    request: { headers: Record<string, string>; body: string; signal: AbortSignal; timeout: number },
  ) => Promise<number>;
}

interface NotifierOptions extends NotifyOptions {
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Log;
  readonly settings: Pick<TaskSettings, 'expiry' | 'backoff'>;
}

/** A request that is still to be sent to one receiver. It is part of the stored format. */
interface Notification {
  readonly id: string;
  readonly type: 'requested' | 'approved' | 'rejected' | 'expiring' | 'expired' | 'canceled';
  readonly taskId: string;
  /** When the call was held, and when this happened or will. */
  readonly heldAt: number;
  readonly at: number;
  readonly by?: string;
  /** With `approved`: whether another rule's approver has yet to agree. */
  readonly isStillHeld?: boolean;
  readonly failures: number;
}

const POLL_MS = 1000;
const SENDS_AT_ONCE = 10;
const TIMEOUT_MS = 15_000;
/** If the process that is sending dies, another sends again after this long. */
const LEASE_MS = TIMEOUT_MS + 5000;
const MAX_BACKOFF_MS = 600_000;
const GIVE_UP_AFTER_MS = 3 * 86_400_000;
/** The share of `tasks.expiry` after which approvers are reminded. */
const REMIND_AT = 0.8;

const keyOf = ({ id }: Notification) => `notification/${id}`;
/** Lists one receiver's notifications by when they are due. A URL may hold a credential, so only its hash is stored. */
const indexOf = ({ url }: Receiver) => `notifications/${hash('sha256', url, 'base64url')}`;

/**
 * Tells `approvals.notify` of held calls. Each notification is stored in the commit that causes it, so no crash can
 * lose one, and whichever process finds it due sends it.
 */
export class ApprovalNotifier {
  constructor(private readonly options: NotifierOptions) {}

  /** What must be committed along with a change to a task. */
  readonly notificationsFor = (
    before: TaskRecord,
    after: TaskRecord,
    entries: readonly LogEntry[],
  ): Put[] => {
    const [wasHeld, isHeld] = [before, after].map(({ state }) => state === 'awaiting_approval');
    if (!wasHeld && !isHeld) return [];
    const { receivers, settings, clock } = this.options;
    const heldAt = (wasHeld ? before : after).changedAt;
    const decision = entries.find((entry) => entry.type === 'decision');
    const events: Pick<Notification, 'type' | 'at' | 'by' | 'isStillHeld'>[] = [];
    if (!wasHeld) {
      const remindAt = heldAt + Math.round(settings.expiry * REMIND_AT);
      events.push({ type: 'requested', at: heldAt }, { type: 'expiring', at: remindAt });
    } else if (decision) {
      const { approved, by, at } = decision;
      events.push({ type: approved ? 'approved' : 'rejected', at, by, isStillHeld: isHeld });
    } else if (!isHeld) {
      events.push({ type: after.error?.code === 'expired' ? 'expired' : 'canceled', at: clock.now() });
    }
    return receivers.flatMap((to) =>
      events.map((event) => {
        const notification = { ...event, id: randomUUID(), taskId: after.id, heldAt, failures: 0 };
        return this.put(to, notification, 0, event.at);
      }),
    );
  };

  /** Starts sending from this process. Each receiver has its own loop, so that a dead one delays no other. */
  start(tasks: TaskRepository): () => Promise<unknown> {
    const { receivers, clock, log } = this.options;
    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    const stops = receivers.map((to) => {
      const sendDue = () => this.sendDue(to, tasks, stopping.signal);
      return repeat(POLL_MS, () => sendDue().catch(logFailure(log, 'notify approvers')), clock);
    });
    return () => {
      stopping.abort();
      return Promise.all(stops.map((stop) => stop()));
    };
  }

  private async sendDue(to: Receiver, tasks: TaskRepository, signal: AbortSignal): Promise<void> {
    const { store, clock } = this.options;
    let due: Listed<Notification>[];
    do {
      const range = { below: timePosition(clock.now() + 1), limit: SENDS_AT_ONCE };
      due = await store.range<Notification>(indexOf(to), range);
      await Promise.all(due.map((listed) => this.attempt(to, listed, tasks, signal)));
    } while (due.length === SENDS_AT_ONCE && !signal.aborted);
  }

  private async attempt(
    to: Receiver,
    { revision, value: notification }: Listed<Notification>,
    tasks: TaskRepository,
    signal: AbortSignal,
  ): Promise<void> {
    const { store, clock, log, settings, post } = this.options;
    const leased = await store.commit([this.put(to, notification, revision, clock.now() + LEASE_MS)]);
    if (!leased.applied) return;
    const body = await this.render(to, notification, tasks);
    try {
      if (body !== undefined) {
        const headers = signedHeaders(to.secret, notification.id, clock.now(), body);
        const status = await post(to.url, { headers, body, signal, timeout: TIMEOUT_MS });
        if (status < 200 || status > 299) throw new Error(`It answered with the status ${status}.`);
      }
    } catch (err) {
      const failures = notification.failures + 1;
      const givenUp = clock.now() - notification.at > GIVE_UP_AFTER_MS;
      const fields = { err, host: new URL(to.url).host, taskId: notification.taskId, failures, givenUp };
      if (!signal.aborted) log.warn(fields, 'A webhook in approvals.notify did not take a notification.');
      if (!givenUp) {
        const dueAt = clock.now() + backoff(failures, { first: settings.backoff, longest: MAX_BACKOFF_MS });
        await store.commit([this.put(to, { ...notification, failures }, revision + 1, dueAt)]);
        return;
      }
    }
    await store.commit([{ remove: keyOf(notification), revision: revision + 1 }]);
  }

  /** Gives nothing if the task is gone, or if this is a reminder of a call that no longer waits. */
  private async render(
    to: Receiver,
    { type, taskId, heldAt, at, by, isStillHeld }: Notification,
    tasks: TaskRepository,
  ): Promise<string | undefined> {
    const task = (await tasks.find(taskId))?.value;
    if (!task) return undefined;
    if (type === 'expiring' && (task.state !== 'awaiting_approval' || task.changedAt !== heldAt))
      return undefined;
    const log = to.input ? await tasks.log(taskId, 0, task.cursor) : [];
    const input = heldInputIn(log);
    return encodeJson({
      type: `approval.${type}`,
      timestamp: new Date(at).toISOString(),
      data: {
        task_id: taskId,
        tool: task.tool,
        caller: task.caller.id,
        on_behalf_of: describeOnBehalfOf(task.caller),
        tenant: task.caller.tenant,
        approvers: task.heldFor,
        expires_at: new Date(heldAt + this.options.settings.expiry).toISOString(),
        url: `${this.options.consoleUrl}/#/approvals/${taskId}`,
        decided_by: by,
        still_held: isStillHeld,
        input: input && maskOf(task.sensitive ?? [], log).data(decodeJson(input)),
      },
    });
  }

  /** The time to live only clears up after a receiver that has left the configuration. */
  private put(to: Receiver, value: Notification, revision: number, dueAt: number): Put {
    const indexes = { [indexOf(to)]: `${timePosition(dueAt)}.${value.id}` };
    const ttl = dueAt - this.options.clock.now() + GIVE_UP_AFTER_MS;
    return { put: keyOf(value), revision, value, indexes, ttl };
  }
}
