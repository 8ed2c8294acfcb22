import { TercetError } from '#core';
import { OutboundError, type Outbound } from '#outbound';

/** `Outbound.fetch` for a URL that a caller supplied, `Outbound.trusted` for one that the operator wrote. */
export type Fetch = Outbound['fetch'];

/** The other side gave no usable answer. An error that it did answer with is a `ToolError` instead. */
export class RemoteFault extends TercetError {
  override name = 'RemoteFault';

  constructor(
    message: string,
    /** False only when the request certainly had no effect, so that it may be sent again or elsewhere. */
    readonly mayHaveRun: boolean,
    cause?: unknown,
  ) {
    super(mayHaveRun ? 'outcome_unknown' : 'tool_unavailable', message, { cause });
  }
}

/** What to throw for an error from a `Fetch`. An answer that is too large says nothing of the server's health. */
export function asFault(error: unknown): unknown {
  if (!(error instanceof OutboundError)) return error;
  if (error.reason === 'too_large') return new TercetError('too_large', error.message, { cause: error });
  return new RemoteFault(error.message, error.sent, error);
}

/** These blame the request, so they must not count against the server: one caller could shut it off for all. */
export const BAD_REQUEST = [400, 413, 415, 422];

/** These turn a request away at the door. A proxy's 502 to 504 can come after the server has acted. */
const TURNED_AWAY = [401, 403, 404, 405, 429];

export function faultOfStatus(status: number, detail = ''): RemoteFault {
  return new RemoteFault(
    `The server answered with status ${status}. ${detail}`.trim(),
    !TURNED_AWAY.includes(status),
  );
}
