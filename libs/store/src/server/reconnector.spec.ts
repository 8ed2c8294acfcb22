import { once } from 'node:events';
import { afterEach, expect, jest, test } from '@jest/globals';
import { harness, until } from '../../fixtures/harness.js';
import {
  describePostgres,
  describeRedis,
  redisCli,
  startPostgres,
  startRedis,
} from '../../fixtures/index.js';
import { Client as PostgresClient } from '../postgres/client.js';
import { Client as RedisClient } from '../redis/client.js';

const { open, stopLater } = harness();
afterEach(() => {
  jest.restoreAllMocks();
  jest.useRealTimers();
});

const TITLE = 'a client whose connection ended while it was being opened is replaced';

async function expectRecovery({ url }, Client, endConnection, disconnectAll) {
  const store = await open(url);
  const { open: openClient } = Client;
  const opening = jest.spyOn(Client, 'open').mockImplementationOnce(async (...args) => {
    const client = await openClient(...args);
    await endConnection(client);
    return client;
  });
  await disconnectAll();
  await until(async () => opening.mock.calls.length > 1 && (await store.ping(), true));
  expect((await store.commit([{ put: 'a', revision: 0, value: 1 }])).applied).toBe(true);
}

/** Time passes only for intervals, and so for the checks on a worker. */
const fakeIntervals = () =>
  jest.useFakeTimers({
    doNotFake: ['Date', 'hrtime', 'nextTick', 'performance', 'queueMicrotask'].concat(
      ['Immediate', 'Timeout'].flatMap((timer) => [`set${timer}`, `clear${timer}`]),
    ),
  });

describeRedis('on Redis', () => {
  test('a worker that hangs without an error is replaced, and one that waits or is busy is not', async () => {
    const store = await open((await stopLater(startRedis())).url);
    const workers = jest.spyOn(RedisClient.prototype, 'worker');
    const [queue, delivered] = [store.queue('work'), []];
    let finish;
    const busy = new Promise((resolve) => (finish = resolve));
    fakeIntervals();
    queue.consume(async (id) => void (delivered.push(id), await busy), 1);
    await queue.enqueue('long');
    await until(() => delivered.includes('long'));
    jest.advanceTimersByTime(60_000);
    const [{ value: worker }] = workers.mock.results;
    const drained = once(worker, 'drained');
    finish();
    await drained;
    for (let wait = 0; wait < 3; wait++) {
      // A delayed job ends the worker's wait, as the passing of real time would.
      const { waiting } = await until(() => worker.waiting && { waiting: worker.waiting });
      await Promise.all([waiting, queue.enqueue(`later-${wait}`, { delay: 1e6 })]);
      jest.advanceTimersByTime(10_000);
    }
    expect(workers).toHaveBeenCalledTimes(1);

    worker.getBackend().moveToActive = () => new Promise(() => undefined);
    await queue.enqueue('next');
    await until(() =>
      workers.mock.calls.length > 1 ? delivered.includes('next') : jest.advanceTimersByTime(5000),
    );
  });

  test('a client whose second connection hangs while it is being opened is given up', async () => {
    const server = await stopLater(startRedis());
    const store = await open(server.url);
    const { probe } = RedisClient.prototype;
    const opening = jest.spyOn(RedisClient, 'open');
    jest.spyOn(RedisClient.prototype, 'probe').mockImplementation(function () {
      if (opening.mock.calls.length === 1) this.subscriber.stream.cork();
      return probe.call(this);
    });
    await redisCli(server, 'client', 'kill', 'type', 'normal');
    await until(async () => opening.mock.calls.length > 1 && (await store.ping(), true));
  });

  test(TITLE, async () => {
    const server = await stopLater(startRedis());
    const end = ({ commands }) => (commands.disconnect(), once(commands, 'end'));
    await expectRecovery(server, RedisClient, end, () =>
      redisCli(server, 'client', 'kill', 'type', 'normal'),
    );
  });
});

describePostgres('on PostgreSQL', () => {
  test(TITLE, async () => {
    const server = await stopLater(startPostgres());
    await expectRecovery(
      server,
      PostgresClient,
      ({ writer }) => writer.end(),
      () =>
        server.sql(
          `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tercet'`,
        ),
    );
  });
});
