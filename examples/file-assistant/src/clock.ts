import { defineTool, ToolError } from 'tercet';
import { z } from 'zod';

/** A tool that needs nothing injected needs no class. */
export const currentTime = defineTool(
  {
    name: 'current_time',
    description: 'Use to learn the date and time now, in any time zone.',
    effect: 'read',
    input: z.strictObject({
      timezone: z.string().max(64).default('UTC').describe('An IANA time zone, such as Asia/Tokyo.'),
    }),
    output: z.object({
      timezone: z.string(),
      time: z.string().describe('The local time with its offset, in ISO 8601.'),
      weekday: z.string(),
    }),
  },
  ({ timezone }) => timeIn(timezone, new Date()),
);

export function timeIn(timezone: string, now: Date) {
  const parts = formatFor(timezone).formatToParts(now);
  const part = (type: string) => parts.find((candidate) => candidate.type === type)?.value ?? '';
  const date = ['year', 'month', 'day'].map(part).join('-');
  const clock = ['hour', 'minute', 'second'].map(part).join(':');
  const offset = part('timeZoneName').replace('GMT', '') || '+00:00';
  return { timezone, time: `${date}T${clock}${offset}`, weekday: part('weekday') };
}

function formatFor(timeZone: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en', {
      timeZone,
      weekday: 'long',
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
      hour: '2-digit',
      minute: '2-digit',
      second: '2-digit',
      hourCycle: 'h23',
      timeZoneName: 'longOffset',
    });
  } catch {
    // A ToolError's message reaches the caller. Any other error stays in the log.
    throw new ToolError(
      `${JSON.stringify(timeZone)} is not a time zone. Use an IANA name, such as Asia/Tokyo.`,
    );
  }
}
