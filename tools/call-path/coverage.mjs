// Loaded into the gateway. Each message is answered with how often each function ran since the last one.
import { Session } from 'node:inspector/promises';
import { isMainThread } from 'node:worker_threads';

if (isMainThread && process.send) {
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.startPreciseCoverage', { callCount: true });
  process.on('message', async (message) => {
    if (message !== 'take') return;
    const { result } = await session.post('Profiler.takePreciseCoverage');
    process.send(
      result.flatMap(({ url, functions }) => functions.map(({ ranges }) => ({ url, ...ranges[0] }))),
    );
  });
}
