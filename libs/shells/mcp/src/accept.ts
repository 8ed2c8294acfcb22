export interface Accepted {
  readonly json: boolean;
  readonly events: boolean;
}

const JSON_ONLY: Accepted = { json: true, events: false };
const BOTH: Accepted = { json: true, events: true };

/** What a client takes. One that takes anything, as curl says it does, gets JSON: it has not asked for a stream. */
export function accepted(header: string | undefined): Accepted {
  if (!header) return JSON_ONLY;
  if (header === 'application/json, text/event-stream') return BOTH;
  const ranges = new Map(
    header
      .toLowerCase()
      .split(',')
      .map((range) => [range.split(';', 1).join().trim(), !/;\s*q=0(?:\.0*)?\s*(?:;|$)/.test(range)]),
  );
  // The most specific range decides: https://www.rfc-editor.org/rfc/rfc9110#section-12.5.1
  const json = ranges.get('application/json') ?? ranges.get('application/*') ?? ranges.get('*/*') ?? false;
  const events = ranges.get('text/event-stream') ?? ranges.get('text/*') ?? (!json && ranges.get('*/*'));
  return { json, events: events ?? false };
}
