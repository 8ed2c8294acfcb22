import type { Catalog, Invoker, Tracer } from '#core';
import type { Ledger, LedgerParts } from './ledger.js';
import type { Runs } from './runs.js';
import type { Worker } from './worker.js';

/** What the parts of the task engine share. */
export interface Services extends LedgerParts {
  readonly catalog: Catalog;
  readonly invoker: Invoker;
  readonly ledger: Ledger;
  readonly runs: Runs;
  /** Gives this process's worker, if it has one, the first refusal of a new task. */
  readonly takeNew: Worker['takeNew'];
  readonly tracer?: Tracer;
  /** This process, as claims and presence name it. */
  readonly process: string;
  readonly salt: string;
  /** Aborts when the engine has stopped, which ends whatever still waits for the store. */
  readonly stopped: AbortSignal;
}
