import {
  FINAL_STATES,
  isFinal,
  TASK_STATES,
  type Listed,
  type Log,
  type Observer,
  type Store,
  type TaskState,
} from '#core';
import { repeat, type Clock } from '../clock.js';
import { DRAFT_EXPIRED, DRAFT_EXPIRY_MS } from '../model/draft.js';
import {
  DRAFTS_INDEX,
  FOLLOW_UPS_INDEX,
  SUSPENDED_INDEX,
  stateIndex,
  timePosition,
  TIMERS_INDEX,
} from '../model/keys.js';
import { isInDoubt, LOST_WRITES } from '../model/loss.js';
import { TOO_OLD, type Action } from '../model/machine.js';
import type { TaskRecord } from '../model/record.js';
import type { Claims } from '../run/claims.js';
import type { TaskSettings } from '../settings.js';
import type { FollowUps } from '../store/follow-ups.js';
import { logFailure } from '../store/outage.js';
import type { HeldPermit } from '../store/plan.js';
import type { TaskQueue } from '../store/queue.js';
import type { TaskRepository } from '../store/repository.js';

const INTERVAL_MS = 1000;
const LEASE_KEY = 'lease/sweeper';
const PAGE_SIZE = 500;
/** How long a process must be absent to count as dead. After an outage all are absent until they renew their presence. */
const ABSENCE_MS = 2000;
/** A task that was queued more recently than this is taken to have its job. */
const ENQUEUE_GRACE_MS = 3000;
/** A run ends itself at its timeout, unless it blocks its process. */
const TIMEOUT_GRACE_MS = 5000;
/** A timer is handed to the queue this long before it is due, so that it does not wait for the next sweep. */
const TIMER_LEAD_MS = 2000;

export interface SweeperOptions {
  readonly store: Store;
  readonly tasks: TaskRepository;
  readonly queue: TaskQueue;
  readonly followUps: FollowUps;
  readonly claims: Claims;
  readonly clock: Clock;
  readonly settings: Pick<TaskSettings, 'expiry' | 'maxAge' | 'retention'>;
  readonly observer: Observer;
  readonly log: Log;
}

/** Recovers whatever is overdue. One process at a time does it, under a lease, though two would do no harm. */
export class Sweeper {
  private readonly stopSweeping: () => Promise<void>;
  private absentSince = new Map<string, number>();
  /** Where the next sweep goes on through the queued tasks. */
  private queuedCursor?: string;
  private sweptAt = 0;
  /** The last loss of writes that this process has dealt with. */
  private sweptLossAt = 0;

  constructor(private readonly options: SweeperOptions) {
    const sweep = () => this.sweep().catch(logFailure(options.log, 'sweep the tasks'));
    this.stopSweeping = repeat(INTERVAL_MS, sweep, options.clock);
  }

  async stop(): Promise<void> {
    const { store, claims, log } = this.options;
    await this.stopSweeping();
    await store
      .update<string>(LEASE_KEY, (holder) => (holder === claims.process ? { remove: true } : undefined))
      .catch(logFailure(log, "give up the sweeper's lease"));
  }

  /** Returns whether old tasks remain. The next sweep then follows at once, or a busy store would outgrow their removal. */
  private async sweep(): Promise<boolean> {
    const { tasks, log } = this.options;
    const [permits, hasWork] = await Promise.all([tasks.heldPermits(), this.hasWork()]);
    if (!hasWork && permits.length === 0) return false;
    // A full store refuses all of that, the lease included, until old tasks are removed.
    const mayRemove = await this.recover(permits).catch((error: unknown) => {
      logFailure(log, 'recover tasks')(error);
      return true;
    });
    return mayRemove && this.removeOld();
  }

  /** Whether anything may be overdue. These reads travel as one request, and an idle sweep makes no other. */
  private async hasWork(): Promise<boolean> {
    const { store, clock, settings } = this.options;
    const any = (index: string, before?: number) =>
      store.range(index, { below: before === undefined ? undefined : timePosition(before), limit: 1 });
    const found = await Promise.all([
      ...TASK_STATES.map((state) =>
        any(stateIndex(state), isFinal(state) ? clock.now() - settings.retention : undefined),
      ),
      any(TIMERS_INDEX, clock.now() + TIMER_LEAD_MS),
      any(FOLLOW_UPS_INDEX),
    ]);
    return found.flat().length > 0 || store.losses.lastAt !== this.sweptLossAt;
  }

  /** Returns whether this process has the lease. */
  private async recover(permits: readonly HeldPermit[]): Promise<boolean> {
    const { tasks, claims } = this.options;
    await this.endTasksInDoubt();
    await this.releaseUnknownClaims();
    const unused = permits.filter(
      ({ process, token }) => process === claims.process && !claims.permitsInUse.has(token),
    );
    await Promise.all(unused.map((permit) => tasks.releasePermit(permit)));
    if (!(await this.holdLease())) return false;
    await Promise.all([
      this.recoverRunning(permits),
      this.wakeSuspended(),
      this.replaceLostJobs(),
      this.expireWaiting(),
    ]);
    return true;
  }

  /** After the store has lost writes. A task with a claim is left to its process, which knows whether it still runs it. */
  private async endTasksInDoubt(): Promise<void> {
    const { store, claims } = this.options;
    const { lastAt } = store.losses;
    if (lastAt === this.sweptLossAt) return;
    claims.inDoubt = true;
    const end = (task: TaskRecord) => (isInDoubt(task, lastAt) ? LOST_WRITES : undefined);
    for (const state of ['queued', 'input_required', 'awaiting_approval'] as const)
      await this.forEach(state, lastAt, end);
    await this.forEach('running', lastAt, end, SUSPENDED_INDEX);
    this.sweptLossAt = lastAt;
  }

  private async holdLease(): Promise<boolean> {
    const { store, claims } = this.options;
    const ours = { value: claims.process, ttl: INTERVAL_MS * 2.5 };
    const { applied } = await store.update<string>(LEASE_KEY, (holder = claims.process) =>
      holder === claims.process ? ours : undefined,
    );
    return applied;
  }

  /** A commit that was reported as failed may have been applied. Its claim is then this process's, but no run's. */
  private async releaseUnknownClaims(): Promise<void> {
    const { claims, clock } = this.options;
    if (!claims.inDoubt) return;
    claims.inDoubt = false;
    try {
      await this.forEach('running', clock.now() + 1, ({ claim }) =>
        claim?.process === claims.process && !claims.has(claim.token) ? { type: 'release' } : undefined,
      );
    } catch (error) {
      claims.inDoubt = true;
      throw error;
    }
  }

  private async recoverRunning(permits: readonly HeldPermit[]): Promise<void> {
    const { store, tasks, clock } = this.options;
    const alive = new Set(await store.presence.list());
    const now = clock.now();
    // After a gap in the sweeps, nobody knows whether an absent process was back meanwhile.
    const absentBefore = now - this.sweptAt < INTERVAL_MS * 3 ? this.absentSince : new Map<string, number>();
    const absent = new Map<string, number>();
    const isDead = (process: string) => {
      if (alive.has(process)) return false;
      const since = absentBefore.get(process) ?? now;
      absent.set(process, since);
      return now - since >= ABSENCE_MS;
    };
    await Promise.all(
      permits.filter(({ process }) => isDead(process)).map((permit) => tasks.releasePermit(permit)),
    );
    await this.forEach('running', now - INTERVAL_MS, ({ claim, changedAt, terms, waiting }) => {
      if (!claim) return undefined;
      const deadline = changedAt + (claim.waitedMs ?? 0) + terms.timeout + TIMEOUT_GRACE_MS;
      if (!waiting && now > deadline) return { type: 'interrupt', cause: 'timeout' };
      return isDead(claim.process) ? { type: 'interrupt', cause: 'crash' } : undefined;
    });
    this.absentSince = absent;
    this.sweptAt = clock.now();
  }

  private async wakeSuspended(): Promise<void> {
    const { followUps, clock, log } = this.options;
    await this.forEach('running', clock.now() + TIMER_LEAD_MS, () => ({ type: 'timer' }), TIMERS_INDEX);
    await followUps.finishOlderThan(clock.now() - ENQUEUE_GRACE_MS, logFailure(log, 'follow up on a task'));
  }

  /**
   * For tasks that were stored but never enqueued, or whose job was lost. Each sweep takes the next page of the
   * queued tasks, so that its cost does not grow with the backlog.
   */
  private async replaceLostJobs(): Promise<void> {
    const { store, queue, clock } = this.options;
    const overdue = clock.now() - ENQUEUE_GRACE_MS;
    const range = { above: this.queuedCursor, below: timePosition(overdue), limit: PAGE_SIZE * 2 };
    const page = await store.range<TaskRecord>(stateIndex('queued'), range);
    this.queuedCursor = page.length === range.limit ? page.at(-1)?.position : undefined;

    const due = page.filter(({ value }) => (value.notBefore ?? 0) < overdue);
    const limitedTools = new Set(due.flatMap(({ value }) => (value.terms.concurrency ? value.tool : [])));
    await Promise.all([
      ...due.filter(({ value }) => !value.terms.concurrency).map((task) => queue.enqueue(task)),
      ...[...limitedTools].map((tool) => queue.requeueNextWaiting(tool)),
    ]);
  }

  private async expireWaiting(): Promise<void> {
    const before = this.options.clock.now() - this.options.settings.expiry;
    const expire = (message: string): Action => ({ type: 'fail', error: { code: 'expired', message } });
    await this.forEach(
      'input_required',
      this.options.clock.now() - DRAFT_EXPIRY_MS,
      () => DRAFT_EXPIRED,
      DRAFTS_INDEX,
    );
    await this.forEach('input_required', before, (task) =>
      task.draft ? DRAFT_EXPIRED : expire('Nobody answered the question in time.'),
    );
    await this.forEach('awaiting_approval', before, () => expire('Nobody approved the call in time.'));
    await this.forEach('queued', this.options.clock.now() - this.options.settings.maxAge, () => TOO_OLD);
  }

  /** Removes for half an interval at most, so that recovery does not wait. Returns whether more may remain. */
  private async removeOld(): Promise<boolean> {
    const { store, tasks, clock, settings } = this.options;
    const range = { below: timePosition(clock.now() - settings.retention), limit: PAGE_SIZE };
    const deadline = clock.monotonic() + INTERVAL_MS / 2;
    const removeIn = async (state: TaskState) => {
      let old;
      do {
        old = await store.range<TaskRecord>(stateIndex(state), range);
        await Promise.all(old.map((task) => tasks.remove(task)));
      } while (old.length === PAGE_SIZE && clock.monotonic() < deadline);
      return old.length === PAGE_SIZE;
    };
    return (await Promise.all(FINAL_STATES.map(removeIn))).includes(true);
  }

  /** Applies `decide` to every task that entered a state before a time. One that changes meanwhile is left alone. */
  private async forEach(
    state: TaskState,
    before: number,
    decide: (task: TaskRecord) => Action | undefined,
    index = stateIndex(state),
  ) {
    const { store, tasks, observer } = this.options;
    const visit = async (stored: Listed<TaskRecord>) => {
      const action = decide(stored.value);
      if (!action) return;
      const { applied } = await tasks.applyIfUnchanged(stored, action);
      if (!applied || !stored.value.claim) return;
      const { id, tool, caller } = stored.value;
      const outcome = action.type === 'interrupt' ? action.cause : 'released';
      observer.observe({ event: 'recovery', outcome, tool, caller, taskId: id });
    };
    const below = timePosition(before);
    let above: string | undefined;
    do {
      const page = await store.range<TaskRecord>(index, { above, below, limit: PAGE_SIZE });
      await Promise.all(page.map(visit));
      above = page.length === PAGE_SIZE ? page.at(-1)?.position : undefined;
    } while (above);
  }
}
