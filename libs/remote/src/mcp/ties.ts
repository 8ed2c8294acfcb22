import { isAnonymous, isObject, type Caller, type InFlight, type JsonObject } from '#core';
import { RELATED_TASK } from './revision.js';

/** A request that is made for a caller, and so might be what a server's question is about. */
export interface Candidate {
  readonly caller?: Caller;
  /** The task of the 2025 design whose result it waits for. */
  readonly taskId?: string;
}

/** A server need not say when it has stopped a canceled call, so for this long it is taken to be still at it. */
const AFTERLIFE = 10 * 60_000;

/** Decides which call a server's question belongs to. Before 2026-07-28 the question itself does not say. */
export class Ties {
  /** When each caller last gave up on a call, oldest first. */
  private readonly gaveUp = new Map<string, number>();

  abandoned({ id }: Caller): void {
    this.gaveUp.delete(id);
    this.gaveUp.set(id, performance.now());
    // Any two callers make every later question doubtful, so there is no need to remember a third.
    for (const oldest of this.gaveUp.keys()) if (this.gaveUp.size > 2) this.gaveUp.delete(oldest);
  }

  /**
   * Nothing, unless it is certain.
   * @param via The request on whose exchange the question came.
   */
  find<T extends Candidate>(
    open: Pick<InFlight<T>, 'get' | 'values'>,
    { _meta }: JsonObject,
    via?: number,
  ): T | undefined {
    const calls = [...open.values()].filter(({ caller }) => caller);
    const related = isObject(_meta) ? _meta[RELATED_TASK] : undefined;
    if (isObject(related)) return calls.find(({ taskId }) => taskId && taskId === related.taskId);
    if (via !== undefined) return open.get(via);

    const [sole, another] = calls;
    if (!sole?.caller || another) return undefined;
    const own = isAnonymous(sole.caller) ? undefined : sole.caller.id;
    const now = performance.now();
    return [...this.gaveUp].some(([id, at]) => id !== own && now - at < AFTERLIFE) ? undefined : sole;
  }
}
