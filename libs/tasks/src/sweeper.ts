import { FINAL_STATES, type Listed, type TaskState } from '#core';
import { stateIndex, timePosition } from './layout.js';
import { Lease } from './lease.js';
import type { Action } from './machine.js';
import type { TaskRecord } from './record.js';
import type { Services } from './services.js';

export const SWEEP_INTERVAL = 1000;
const PAGE = 500;
/** After an outage every lease has lapsed, and the living need a moment to renew theirs. */
const ABSENCE = 2000;
/** A queued task younger than this is taken to be on its way. */
const OFFER_GRACE = 3000;
/** A run ends itself at its timeout, unless it blocks its process. */
const TIMEOUT_GRACE = 5000;

/** Recovers whatever is overdue. One process at a time does it, though two would do no harm. */
export class Sweeper {
  private readonly lease: Lease;
  private absentSince = new Map<string, number>();
  /** How far the walk round the queued tasks has got. */
  private bookmark?: string;
  private sweptAt = 0;

  constructor(private readonly services: Services) {
    this.lease = new Lease(services.store, 'sweeper', services.process, SWEEP_INTERVAL * 2.5);
  }

  async sweep(): Promise<void> {
    await this.releaseUnknownClaims();
    if (!(await this.lease.hold())) return;
    await this.recoverRunning();
    await this.offerQueued();
    await this.expireWaiting();
    await this.removeOld();
  }

  stop(): Promise<void> {
    return this.lease.release();
  }

  /** A claim that was committed though its commit failed belongs to this process, but to no run in it. */
  private async releaseUnknownClaims(): Promise<void> {
    const { runs, process } = this.services;
    if (!runs.inDoubt) return;
    runs.inDoubt = false;
    try {
      await this.each('running', Date.now() + 1, ({ claim }) =>
        claim?.process === process && !runs.holding(claim.token) ? { type: 'release' } : undefined,
      );
    } catch (error) {
      runs.inDoubt = true;
      throw error;
    }
  }

  private async recoverRunning(): Promise<void> {
    const alive = new Set(await this.services.store.presence.list());
    const now = Date.now();
    const watchedThroughout = now - this.sweptAt < SWEEP_INTERVAL * 3;
    const absentBefore = watchedThroughout ? this.absentSince : new Map<string, number>();
    const absent = new Map<string, number>();
    await this.each('running', now - SWEEP_INTERVAL, ({ claim, changedAt, terms }) => {
      if (!claim) return undefined;
      if (now > changedAt + terms.timeout + TIMEOUT_GRACE) return { type: 'interrupt', cause: 'timeout' };
      if (alive.has(claim.process)) return undefined;
      const since = absentBefore.get(claim.process) ?? now;
      absent.set(claim.process, since);
      return now - since >= ABSENCE ? { type: 'interrupt', cause: 'crash' } : undefined;
    });
    this.absentSince = absent;
    this.sweptAt = Date.now();
  }

  /**
   * For tasks that were stored but never offered, or whose offer was lost. It goes round the queued tasks a page
   * at a time, so that a sweep's cost does not grow with the backlog.
   */
  private async offerQueued(): Promise<void> {
    const { store, ledger } = this.services;
    const overdue = Date.now() - OFFER_GRACE;
    const range = { above: this.bookmark, below: timePosition(overdue), limit: PAGE * 2 };
    const page = await store.range<TaskRecord>(stateIndex('queued'), range);
    this.bookmark = page.length === range.limit ? page.at(-1)?.position : undefined;

    const due = page.filter(({ value }) => (value.notBefore ?? 0) < overdue);
    const limitedTools = new Set(due.flatMap(({ value }) => (value.terms.concurrency ? value.tool : [])));
    await Promise.all([
      ...due.filter(({ value }) => !value.terms.concurrency).map((task) => ledger.offer(task)),
      ...[...limitedTools].map((tool) => ledger.wake(tool)),
    ]);
  }

  private async expireWaiting(): Promise<void> {
    const before = Date.now() - this.services.settings.expiry;
    const expire = (message: string) => () =>
      ({ type: 'fail', error: { code: 'expired', message } }) as const;
    await this.each('input_required', before, expire('Nobody answered the question in time.'));
    await this.each('awaiting_approval', before, expire('Nobody approved the call in time.'));
  }

  private async removeOld(): Promise<void> {
    const { store, ledger, settings } = this.services;
    const range = { below: timePosition(Date.now() - settings.retention), limit: PAGE };
    const deadline = performance.now() + SWEEP_INTERVAL / 2;
    for (const state of FINAL_STATES) {
      let old;
      do {
        old = await store.range<TaskRecord>(stateIndex(state), range);
        await Promise.all(old.map((task) => ledger.remove(task)));
      } while (old.length === PAGE && performance.now() < deadline);
    }
  }

  /** Applies `decide` to every task that entered a state before a time. One that changes meanwhile is left. */
  private async each(state: TaskState, before: number, decide: (task: TaskRecord) => Action | undefined) {
    const { store, ledger, observer } = this.services;
    const visit = async (stored: Listed<TaskRecord>) => {
      const action = decide(stored.value);
      if (!action || typeof (await ledger.apply(stored, [action])) === 'string' || state !== 'running')
        return;
      const { id, tool, caller } = stored.value;
      const outcome = action.type === 'interrupt' ? action.cause : 'released';
      observer.observe({ event: 'recovery', outcome, tool, caller: caller.id, taskId: id });
    };
    let above: string | undefined;
    do {
      const page = await store.range<TaskRecord>(stateIndex(state), {
        above,
        below: timePosition(before),
        limit: PAGE,
      });
      await Promise.all(page.map(visit));
      above = page.length === PAGE ? page.at(-1)?.position : undefined;
    } while (above);
  }
}
