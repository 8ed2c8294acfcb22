import { SetupError } from '#core';
import { COPIED_KEY, FIRST_FORMAT_VERSION, UNFINISHED_COPY_KEY } from '../driver.js';
import type { Contents } from './contents.js';
import { KEYS_PER_PAGE, type Head } from './scanner.js';

/** What is this close to its expiry may be gone from one store and not yet from the other. */
const EXPIRY_MARGIN_MS = 5000;

export interface Copied {
  readonly records: number;
  readonly counters: number;
  readonly jobs: number;
  /** Set if the source took no write, as when it is full. Nothing then keeps a process from starting on it. */
  readonly isSourceUnmarked?: true;
}

export type CopyProgress = (stage: 'copying' | 'verifying', done: number, total: number) => void;

/** @throws SetupError if it is not safe to begin, or if the copy differs from its original. */
export async function copyContents(from: Contents, to: Contents, onProgress: CopyProgress): Promise<Copied> {
  await requireIdle(from, to);
  if (await from.record(UNFINISHED_COPY_KEY))
    throw new SetupError('The source is itself a copy that did not finish.');
  if (await from.isEmpty())
    throw new SetupError('The source holds nothing. Check its location, and its schema or prefix.');
  await claim(to);
  if ((await from.scanner.format()) > FIRST_FORMAT_VERSION) await to.driver.raiseFormat();

  let total = 0;
  for await (const keys of keysToCopy(from)) total += keys.length;
  async function eachRecord(stage: Parameters<CopyProgress>[0], visit: (key: string) => Promise<void>) {
    let done = 0;
    for await (const keys of keysToCopy(from)) {
      await Promise.all(keys.map(visit));
      onProgress(stage, (done += keys.length), total);
    }
  }

  await eachRecord('copying', (key) => copyRecord(from, to, key));
  const [counters, jobs] = [await from.counters(), await from.scanner.jobs()];
  await inPages(counters, (counter) =>
    to.commit({ op: 'add', key: counter.key, amount: counter.total, ttl: from.ttlOf(counter) }),
  );
  await inPages(jobs, (job) => to.driver.enqueue(job));

  await eachRecord('verifying', (key) => verifyRecord(from, to, key));
  await verifyCountersAndJobs(from, to);
  await requireIdle(from, to);
  // In this order, there is no moment at which processes can start on both.
  const unmarked = await mark(from, COPIED_KEY).then(
    () => undefined,
    () => ({ isSourceUnmarked: true as const }),
  );
  await to.commit({ op: 'remove', key: UNFINISHED_COPY_KEY, revision: 1 });
  return { records: total, counters: counters.length, jobs: jobs.length, ...unmarked };
}

/** A source may be copied again, as when its first copy was lost. Its mark must not close the new one. */
async function* keysToCopy({ scanner }: Contents): AsyncIterable<string[]> {
  for await (const keys of scanner.keys()) yield keys.filter((key) => key !== COPIED_KEY);
}

/** Resolves to false if the store has that mark already. */
function mark(store: Contents, key: string): Promise<boolean> {
  return store.commit({ op: 'put', key, revision: 0, value: 'true', indexes: '', append: [] });
}

async function requireIdle(from: Contents, to: Contents): Promise<void> {
  for (const [name, store] of Object.entries({ source: from, target: to })) {
    const count = await store.liveProcesses();
    if (count === 0) continue;
    throw new SetupError(
      `${count === 1 ? 'A process is' : `${count} processes are`} running on the ${name}. ` +
        'Stop every gateway and worker, and run this again. One that was killed counts for 4 s more.',
    );
  }
}

/** Marks an empty target as being copied to, or clears what an earlier copy left there when it was cut off. */
async function claim(to: Contents): Promise<void> {
  if (await to.record(UNFINISHED_COPY_KEY)) {
    for await (const keys of to.scanner.keys()) {
      await inPages(keys, async (key) => {
        const record = key !== UNFINISHED_COPY_KEY && (await to.record(key));
        if (record) await to.commit({ op: 'remove', key, revision: record.revision });
      });
    }
    return inPages(await to.counters(), ({ key, total }) => to.commit({ op: 'add', key, amount: -total }));
  }
  if (!(await to.isEmpty()) || !(await mark(to, UNFINISHED_COPY_KEY)))
    throw new SetupError(
      'The target is not empty, and nothing was changed. Name a new file, schema or prefix.',
    );
}

async function copyRecord(from: Contents, to: Contents, key: string): Promise<void> {
  const record = await from.record(key);
  if (!record) return;
  const { revision: next, value, indexes } = record;
  let revision = 0;
  // A refusal needs no check here: verifying finds it.
  await from.readLog(key, async (append) => {
    // Nearly all records are finished tasks, and one that is not is unpacked by its next change.
    const copy = { key, revision, next, value, indexes, append, ttl: from.ttlOf(record), isFinished: true };
    await to.commit({ op: 'put', ...copy });
    revision = next;
  });
}

async function verifyRecord(from: Contents, to: Contents, key: string): Promise<void> {
  const [original, copy] = await Promise.all([from.record(key), to.record(key)]);
  if (!original) return;
  const [expected, actual] = await Promise.all([from.digest(original), copy && to.digest(copy)]);
  if (actual !== expected && !isExpiring(from, original)) throw differs(`the record "${key}"`);
}

async function verifyCountersAndJobs(from: Contents, to: Contents): Promise<void> {
  const totals = new Map((await to.counters()).map(({ key, total }) => [key, total]));
  for (const counter of await from.counters()) {
    if (totals.get(counter.key) !== counter.total && !isExpiring(from, counter))
      throw differs(`the counter "${counter.key}"`);
  }
  const enqueued = new Set((await to.scanner.jobs()).map(({ queue, id }) => `${queue}/${id}`));
  for (const { queue, id } of await from.scanner.jobs()) {
    if (!enqueued.has(`${queue}/${id}`)) throw differs(`the job "${id}" in the queue "${queue}"`);
  }
}

function isExpiring(store: Contents, item: Pick<Head, 'expires'>): boolean {
  return (store.ttlOf(item) ?? Infinity) < EXPIRY_MARGIN_MS;
}

function differs(what: string): SetupError {
  return new SetupError(
    `The copy differs from the source in ${what}. See that nothing writes to either, and run this again.`,
  );
}

async function inPages<T>(items: readonly T[], use: (item: T) => Promise<unknown>): Promise<void> {
  for (let first = 0; first < items.length; first += KEYS_PER_PAGE)
    await Promise.all(items.slice(first, first + KEYS_PER_PAGE).map(use));
}
