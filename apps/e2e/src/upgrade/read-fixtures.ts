import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect } from '@jest/globals';
import { describePostgres, startPostgres } from '#store/fixtures';
import { describeWith } from '../../../../tools/programs.mjs';
import { useProcesses } from '../support/processes.js';
import { fromJsonLines, STORES } from './stores.js';

const FIXTURES = new URL('fixtures/', import.meta.url);
const DAY = 86_400_000;
/** Long enough for every lease to have lapsed and every retry to be due, and too short for any entry to expire. */
const DOWNTIME = 600_000;

/**
 * Reads a fixture as if it had been written `DOWNTIME` ago. Moving its times is the only change that is made to it.
 * Without that, a task would be past its timeout in 24 days at most, and the test would stop covering its recovery.
 */
function readFixture(release, kind) {
  const read = (file) => readFileSync(new URL(`${release}/${file}`, FIXTURES), 'utf8');
  const facts = read(`${kind}.facts.jsonl`);
  const [{ writtenAt }] = fromJsonLines(facts);
  const offset = Date.now() - DOWNTIME - writtenAt;
  const move = (time) => (Math.abs(time - writtenAt) < 30 * DAY ? time + offset : time);
  const moveTimes = (text) =>
    text
      .replace(/(?<!\d)[1-9]\d{12}(?!\d)/g, (ms) => move(Number(ms)))
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (iso) => new Date(move(Date.parse(iso))).toISOString())
      // BullMQ's score for a delayed job is its time multiplied by 4096.
      .replace(/(?<=:delayed",")\d+/g, (score) => Number(score) + offset * 4096);
  const lines = fromJsonLines(moveTimes(facts));
  const { port, ids, directory } = Object.assign({}, ...lines);
  const tasks = lines.flatMap(({ task }) => task ?? []);
  return { dump: moveTimes(read(STORES[kind].file)), port, ids, directory, tasks };
}

/**
 * Describes a block for each release and each kind of store that it left a fixture of: once in place, and once
 * copied into PostgreSQL. The block gets the fixture, and `load(folder)`, which gives the store's `location` and `stop`.
 */
export function describeFixtures(block, copiedKinds = Object.keys(STORES)) {
  const { run } = useProcesses();
  for (const release of readdirSync(FIXTURES)) {
    for (const [kind, { file, program }] of Object.entries(STORES)) {
      // A release has no fixture for a kind of store that was added after it.
      if (!existsSync(new URL(`${release}/${file}`, FIXTURES))) continue;
      const describeStore = program ? describeWith(program) : describe;
      const fixture = readFixture(release, kind);
      const inPlace = async (folder) => {
        const store = await STORES[kind].start(folder);
        await STORES[kind].load(store.location, fixture.dump);
        return store;
      };
      const copied = async (folder) => {
        const [source, target] = await Promise.all([inPlace(folder), startPostgres()]);
        const copy = await run(['store', 'copy', source.location, target.url]);
        await source.stop?.();
        expect(copy).toMatchObject({ code: 0 });
        return { location: target.url, stop: target.stop };
      };
      describeStore(`a ${kind} store that ${release} wrote`, () => {
        describe('in place', () => block(fixture, inPlace));
        if (copiedKinds.includes(kind))
          describePostgres('copied into PostgreSQL', () => block(fixture, copied));
      });
    }
  }
}
