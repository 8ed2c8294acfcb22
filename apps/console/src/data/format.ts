const standard = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export const count = (value: number) => standard.format(value);

export const compactCount = (value: number) => compact.format(value);

export const pluralize = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export function fileSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB'][power] ?? ''}`;
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

export function duration(ms: number): string {
  const [unit, length] = UNITS.find(([, least]) => ms >= least) ?? ['ms', 1];
  const amount = ms / length;
  return `${amount < 10 ? Number(amount.toPrecision(2)) : Math.round(amount)} ${unit}`;
}

export function relativeTime(time: number, now: number): string {
  const distance = Math.abs(time - now);
  const [unit, length] = UNITS.find(([, least]) => distance >= least) ?? [];
  if (!length) return 'now';
  const amount = `${Math.floor(distance / length)} ${unit}`;
  return time < now ? `${amount} ago` : `in ${amount}`;
}

export const timeOfDay = (time: number) => new Date(time).toLocaleTimeString('en-GB');

/** The browser's time zone, such as Europe/Berlin. */
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** In local time, as 2026-03-01 09:14:07, which is how Swedish writes it. */
export const dateAndTime = (time: number) => new Date(time).toLocaleString('sv');

/** The zone's offset at that time, such as GMT+1. */
export const zoneAt = (time: number) =>
  new Date(time).toLocaleTimeString('en-GB', { timeZoneName: 'shortOffset' }).split(' ').at(-1) ?? '';

const INVISIBLE = /(?![\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/**
 * Spells out, as JSON escapes, the characters that show as nothing or reorder their neighbours.
 * Otherwise what a person approves could read differently from what runs.
 */
export function escapeInvisible(text: string): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(INVISIBLE, (character) => character.split('').map(escape).join(''));
}
