import { authenticatedId, TercetError, windowAt, type Add, type Caller, type Store } from '#core';
import type { AssistantSettings } from './settings.js';
import type { Meter, Tokens } from './tool/model.js';

/** Counts the model's turns and tokens: for the metrics, and against `assistant.perCaller`, which replicas share. */
export class Usage implements Meter {
  constructor(
    private readonly limits: AssistantSettings['perCaller'],
    private readonly store: Pick<Store, 'commit' | 'now'>,
    private readonly onTurn: (outcome: string, tokens: Tokens) => void,
  ) {}

  /** The estimate is counted before the turn, so that many turns at once cannot all pass the limit. */
  async beginTurn(caller: Caller, estimate: number): ReturnType<Meter['beginTurn']> {
    const now = this.store.now();
    const [turns, tokens] = [this.counter('turns', caller, now), this.counter('tokens', caller, now)];
    const adds = [turns?.add(1), tokens?.add(estimate)].filter((add) => add !== undefined);
    const commit = adds.length > 0 ? await this.store.commit(adds) : undefined;
    const refusing =
      commit?.applied === false &&
      ('add' in commit.refusedBy && commit.refusedBy.add === turns?.name ? turns : tokens);
    if (refusing) throw refusing.refusal();

    return async (outcome, used) => {
      this.onTurn(outcome, used);
      const correction = tokens?.add(used.input + used.output - estimate);
      // If the store is down, the estimate stands. The turn is paid for, and must not be lost over that.
      if (correction && this.store.now() < (tokens?.endsAt ?? 0))
        await this.store.commit([{ ...correction, max: undefined }]).catch(() => undefined);
    };
  }

  private counter(unit: 'turns' | 'tokens', caller: Caller, now: number) {
    const rate = this.limits[unit];
    if (!rate) return undefined;
    const { endsAt } = windowAt(rate, now);
    const name = `rate/${endsAt}/assistant ${unit} ${rate.window}/${authenticatedId(caller)}`;
    const message =
      `You have reached the assistant's limit of ${unit}, ${rate.text}. ` +
      `Try again at ${new Date(endsAt).toISOString()}.`;
    return {
      name,
      endsAt,
      add: (amount: number): Add => ({ add: name, amount, max: rate.calls, ttl: rate.window * 2 }),
      refusal: () => new TercetError('rate_limited', message, { retryAfterMs: endsAt - now }),
    };
  }
}
