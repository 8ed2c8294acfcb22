import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';

const QUIET_MS = 1000;
/** The CPU that a process may use in that time, and still count as idle. */
const MAX_IDLE_CPU_MS = 250;

/**
 * Sets V8 up for a process that has started. It must not be sooner: once a flag has changed, V8 refuses all cached
 * code, so that each new thread compiles Node itself again.
 */
export function tuneV8(): void {
  // After one burst, V8 may decide for good that some object of a request is long-lived, and allocate it in old space,
  // where it keeps its whole request alive. Such a process takes about a third more CPU for each call.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Node may be built without an inspector, or forbid it. The process then only stays larger.
  shrinkHeapIfIdle().catch(() => undefined);
}

/**
 * Loading modules grows the young generation to its full 32 MB, which V8 gives back only after a minute or two. A busy
 * process needs it, and is spared the pause.
 */
async function shrinkHeapIfIdle(): Promise<void> {
  const start = process.cpuUsage();
  await sleep(QUIET_MS, undefined, { ref: false });
  const { user, system } = process.cpuUsage(start);
  if ((user + system) / 1000 > MAX_IDLE_CPU_MS) return;
  // Unlike `gc()`, this also shrinks the heap. A session within the process opens no port.
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  session.disconnect();
}
