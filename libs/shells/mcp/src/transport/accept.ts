export interface Accepted {
  readonly json: boolean;
  readonly events: boolean;
  /** Whether to stream what could be one JSON answer. A client that takes anything, as curl does, has not asked for that. */
  readonly wantsEvents: boolean;
}

const ANYTHING: Accepted = { json: true, events: true, wantsEvents: false };
const BOTH: Accepted = { json: true, events: true, wantsEvents: true };

const REFUSED = /;\s*q=0(?:\.0*)?\s*(?:;|$)/;

export function accepted(header: string | undefined): Accepted {
  if (!header || header === '*/*') return ANYTHING;
  if (header === 'application/json, text/event-stream') return BOTH;
  const listed = header.toLowerCase().split(',');
  const ranges = new Map(listed.map((range) => [range.split(';', 1).join().trim(), !REFUSED.test(range)]));

  // The most specific range decides: https://www.rfc-editor.org/rfc/rfc9110#section-12.5.1
  const anything = ranges.get('*/*') ?? false;
  const json = ranges.get('application/json') ?? ranges.get('application/*') ?? anything;
  const named = ranges.get('text/event-stream') ?? ranges.get('text/*');
  return { json, events: named ?? anything, wantsEvents: named ?? (anything && !json) };
}
