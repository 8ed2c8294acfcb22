import fc from 'fast-check';
import { describePostgres, startPostgres } from '#store/fixtures';
import { harness } from '../../store/fixtures/harness.js';
import { MirroredServer } from '../fixtures/mirrored-server.js';
import { Simulation, TOOLS } from './simulation.js';

const RUNS = Number(process.env.SIMULATION_RUNS ?? 500);
const POSTGRES_RUNS = Number(process.env.SIMULATION_POSTGRES_RUNS ?? 5);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

const event = (type, fields = {}) =>
  fc.record({
    type: fc.constant(type),
    place: fc.nat(2),
    thenMs: fc.constantFrom(0, 0, 100, 400, 1000),
    ...fields,
  });

const anyEvent = fc.oneof(
  {
    weight: 10,
    arbitrary: event('call', {
      tool: fc.constantFrom(...TOOLS),
      as: fc.constantFrom('alice', 'alice', 'bob'),
    }),
  },
  { weight: 2, arbitrary: event('cancel', { pick: fc.nat(9) }) },
  event('repeat', { pick: fc.nat(9) }),
  event('attend'),
  event('crash'),
  event('freeze'),
  event('deploy'),
  event('storeFault', { fault: fc.constantFrom('isDown', 'loseReply', 'dropsJobs', 'dropsMessages') }),
);

const anyHistory = fc.record({
  skews: fc.array(fc.constantFrom(0, 0, 90_000, -90_000), { minLength: 3, maxLength: 3 }),
  events: fc.array(anyEvent, { minLength: 1, maxLength: 12, size: 'max' }),
});

test(
  'the task promises and the limits hold in every history',
  async () => {
    const seen = new Set();
    const holds = async (history) => {
      const { violations, endings } = await Simulation.run(history);
      for (const ending of endings) seen.add(ending);
      expect(violations).toEqual([]);
    };
    await fc.assert(fc.asyncProperty(anyHistory, holds), { seed: SEED, numRuns: RUNS });
    // Or the histories would be too tame to prove anything.
    expect([...seen]).toEqual(
      expect.arrayContaining([
        'completed',
        'canceled',
        'forbidden',
        'outcome_unknown',
        'quota_exceeded',
        'replay_mismatch',
        'undone',
      ]),
    );
  },
  RUNS * 500,
);

describePostgres('on PostgreSQL', () => {
  const { open, stopLater } = harness();

  test(
    'they hold too, and the store answers as the one in memory does',
    async () => {
      const store = await open((await stopLater(startPostgres())).url);
      let stored = 0;
      for (const history of fc.sample(fc.noBias(anyHistory), { seed: SEED, numRuns: POSTGRES_RUNS })) {
        const { violations, endings } = await Simulation.run(
          history,
          (clock) => new MirroredServer(clock, store),
        );
        expect({ history, violations }).toEqual({ history, violations: [] });
        stored += endings.length;
      }
      expect(stored).toBeGreaterThan(POSTGRES_RUNS);
    },
    60_000 + POSTGRES_RUNS * 10_000,
  );
});
