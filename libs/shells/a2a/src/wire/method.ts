import type { StreamEvent } from '../model.js';
import type { Scope } from '../scope.js';

/** An answer that is a stream, and the form that a version gives each of its events. */
export class Streamed {
  constructor(
    readonly events: AsyncIterable<StreamEvent>,
    readonly write: (event: StreamEvent) => object = (event) => event,
  ) {}
}

/** One operation in one version's terms: it reads the params, and writes the result. */
export type Method = (scope: Scope, params: unknown) => Promise<object | null>;
