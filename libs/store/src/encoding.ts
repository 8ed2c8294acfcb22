import { EncodedJson, toJson, type Change } from '#core';
import type { EncodedChange, Job } from './driver.js';

/** Stands for "no limit", in a form that JSON, Lua and SQLite all represent exactly. */
const UNLIMITED = 2 ** 46;

const MAX_PRIORITY = 9;

/** SQLite and Redis would corrupt NUL and lone surrogates, so text is stored as the inside of a JSON string. */
export function encodeText(text: string): string {
  return /[^ !#-[\]-~]/.test(text) ? JSON.stringify(text).slice(1, -1) : text;
}

export function decodeText(text: string): string {
  return JSON.parse(`"${text}"`) as string;
}

export function encodeValue(value: unknown): string {
  return value instanceof EncodedJson ? value.text : (toJson(value) ?? 'null');
}

/** Positions are printable ASCII, so any other character in a bound can become one that sorts below or above them all. */
export function encodeBound(bound: string | undefined): string | undefined {
  return bound?.replace(/[^ -~]/g, (character) => (character < ' ' ? '\x01' : '\x7f'));
}

/** A count or a number of milliseconds, as a whole number that is not negative. */
export function encodeSize(size: number): number {
  if (Number.isNaN(size)) throw new TypeError('The store was given NaN as a limit, offset or duration.');
  return Math.min(Math.max(Math.ceil(size), 0), UNLIMITED);
}

/** Throws on a malformed commit now. In the driver it would fail a whole batch, with other callers' commits in it. */
export function encodeChanges(changes: readonly Change[]): EncodedChange[] {
  const encoded = changes.map(encodeChange);
  const records = new Set<string>();
  const counters = new Set<string>();
  for (const change of encoded) {
    if (change.op === 'publish') continue;
    const [kind, seen] = change.op === 'add' ? ['counter', counters] : ['key', records];
    if (seen.has(change.key)) throw new TypeError(`A commit changes the ${kind} "${change.key}" twice.`);
    seen.add(change.key);
  }
  return encoded;
}

function encodeChange(change: Change): EncodedChange {
  if ('publish' in change) {
    return { op: 'publish', channel: encodeText(change.publish), message: encodeText(change.message) };
  }
  if ('remove' in change) {
    return {
      op: 'remove',
      key: encodeText(change.remove),
      revision: requireInteger(change.revision, 'revision'),
    };
  }
  const ttl = change.ttl === undefined ? undefined : encodeSize(change.ttl);
  if ('add' in change) {
    const max = Number.isFinite(change.max) ? change.max : undefined;
    return {
      op: 'add',
      key: encodeText(change.add),
      amount: requireInteger(change.amount, 'amount'),
      max,
      ttl,
    };
  }
  return {
    op: 'put',
    key: encodeText(change.put),
    revision: requireInteger(change.revision, 'revision'),
    value: encodeValue(change.value),
    indexes: encodeIndexes(change.indexes),
    append: change.append?.map(encodeValue) ?? [],
    isFinished: change.isFinished,
    job: change.job && encodeJob(change.job),
    ttl,
  };
}

export function encodeJob<T extends Pick<Job, 'queue' | 'id' | 'priority'>>(job: T): T {
  requireQueueName(job.queue);
  if (!/^[\w.-]+$/.test(job.id))
    throw new TypeError(`The id "${encodeText(job.id)}" may hold only letters, digits, ".", "_" and "-".`);
  return { ...job, priority: Math.min(encodeSize(job.priority), MAX_PRIORITY) };
}

export function requireQueueName(name: string): void {
  if (!/^[a-z\d-]+$/.test(name))
    throw new TypeError(`The queue name "${name}" may hold only lower-case letters, digits and hyphens.`);
}

function encodeIndexes(indexes: Readonly<Record<string, string>> = {}): string {
  let lines = '';
  for (const [index, position] of Object.entries(indexes)) {
    if (/[^ -~]/.test(position)) {
      throw new TypeError(`A position in the index "${encodeText(index)}" is not printable ASCII.`);
    }
    lines += `${encodeText(index)}\n${position}\n`;
  }
  return lines;
}

function requireInteger(number: number, name: string): number {
  if (Number.isSafeInteger(number)) return number;
  throw new TypeError(`The ${name} of a change must be a whole number, not ${number}.`);
}
