import {
  authenticatedId,
  TercetError,
  windowAt,
  type Add,
  type Caller,
  type Commit,
  type Store,
} from '#core';
import type { AssistantSettings } from './settings.js';
import type { EndTurn, Meter, Tokens } from './tool/model.js';

/** Counts the model's turns and tokens: for the metrics, and against `assistant.perCaller`, which replicas share. */
export class Usage implements Meter {
  constructor(
    private readonly limits: AssistantSettings['perCaller'],
    private readonly store: Pick<Store, 'commit' | 'now'>,
    private readonly onTurn: (outcome: string, tokens: Tokens) => void,
  ) {}

  /** The estimate is counted before the turn, so that many turns at once cannot all pass the limit. */
  async beginTurn(caller: Caller, estimate: number): Promise<EndTurn> {
    const now = this.store.now();
    const turns = this.counter('turns', caller, now, 1);
    const tokens = this.counter('tokens', caller, now, estimate);
    const counters = [turns, tokens].filter((counter) => counter !== undefined);
    const commit = await this.commit(counters.map(({ change }) => change));
    if (commit?.applied === false) {
      const { refusedBy } = commit;
      const refusing = counters.find(({ change }) => 'add' in refusedBy && change.add === refusedBy.add);
      if (refusing) throw refusing.refusal();
    }
    return async (outcome, used) => {
      this.onTurn(outcome, used);
      const amount = used.input + used.output - estimate;
      if (tokens && commit) await this.commit([{ ...tokens.change, amount, max: undefined }]);
    };
  }

  /** An outage must not fail a task. It costs at most one turn uncounted, as the task then waits to record that. */
  private async commit(changes: readonly Add[]): Promise<Commit | undefined> {
    return changes.length > 0 ? this.store.commit(changes).catch(() => undefined) : undefined;
  }

  private counter(unit: 'turns' | 'tokens', caller: Caller, now: number, amount: number) {
    const rate = this.limits[unit];
    if (!rate) return undefined;
    const { endsAt } = windowAt(rate, now);
    const add = `rate/${endsAt}/assistant ${unit} ${rate.window}/${authenticatedId(caller)}`;
    const refusal = () => {
      const limit = `This would pass your limit of ${rate.text} for the assistant's ${unit}.`;
      const message = `${limit} Try again at ${new Date(endsAt).toISOString()}.`;
      return new TercetError('rate_limited', message, { retryAfterMs: endsAt - now });
    };
    return { change: { add, amount, max: rate.calls, ttl: rate.window * 2 }, refusal };
  }
}
