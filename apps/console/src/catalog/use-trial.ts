import type { Json } from '#core';
import { useKeptState } from '../data/kept-state.js';
import { newKey, request } from '../data/request.js';
import type { Tool, Trial } from '../data/types.js';

/** Longer than the server waits for the tool, so that its own explanation arrives first. */
const TIMEOUT_MS = 65_000;

/** The last call from a tool's form. It is under way while it has neither a `trial` nor an `error`. */
interface Attempt {
  readonly key: string;
  readonly shell: string;
  readonly inputJson: string;
  readonly trial?: Trial;
  readonly error?: string;
}

const isUnderWay = (attempt?: Attempt) => attempt !== undefined && !attempt.trial && !attempt.error;

/** The form's input, which "Why not?" reads too. */
export const useInput = ({ name, example }: Tool) => useKeptState<Json | undefined>(`input ${name}`, example);

/**
 * Calls a tool. The same input keeps its idempotency key after a lost answer, and for a `write` always, so that it
 * runs a second time only when `isNew` asks for that.
 */
export function useTrial({ name, effect }: Tool) {
  const [attempt, setAttempt, latest] = useKeptState<Attempt | undefined>(`trial ${name}`, undefined);

  function call(shell: string, input: Json, isNew = false): void {
    const last = latest();
    if (isUnderWay(last)) return;
    const inputJson = JSON.stringify(input);
    const isRepeat =
      !isNew &&
      last?.inputJson === inputJson &&
      (!last.trial || (effect === 'write' && last.shell === shell));
    const sent = { key: isRepeat ? last.key : newKey(), shell, inputJson };
    setAttempt(sent);
    const body = { tool: name, shell, input, key: sent.key };
    request<Trial>('api/console/try', { body, effect: 'idempotent', timeoutMs: TIMEOUT_MS }).then(
      (trial) => setAttempt({ ...sent, trial }),
      (error: unknown) => setAttempt({ ...sent, error: (error as Error).message }),
    );
  }

  return { attempt, isBusy: isUnderWay(attempt), call };
}
