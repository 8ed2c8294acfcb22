import { setTimeout as sleep } from 'node:timers/promises';
import { startPostgres, promoteStandby, startSynchronousStandby } from '#store/fixtures';

/** For this long before the primary dies, nothing reaches its standby. */
const LAG = 1500;

/** A primary and its synchronous standby, with the faults that they can be struck by. */
export async function startPostgresPair() {
  const settings = { wal_keep_size: '1GB' };
  let primary = await startPostgres({ settings });
  let standby = await startSynchronousStandby(primary, { settings });

  async function promote() {
    standby.signal('SIGSTOP');
    await sleep(LAG);
    await primary.kill();
    // A restart drops what was sent to it meanwhile, which would still be in its socket.
    await standby.restart();
    await promoteStandby(standby);

    const { port } = primary;
    await primary.stop();
    primary = standby;
    standby = await startSynchronousStandby(primary, { settings, port });
  }

  return {
    url: `postgres://postgres@127.0.0.1:${primary.port},127.0.0.1:${standby.port}/postgres`,
    faults: { 'kill PostgreSQL': () => primary.restart(), 'promote the standby': promote },
    stop: () => Promise.all([primary.stop(), standby.stop()]),
  };
}
