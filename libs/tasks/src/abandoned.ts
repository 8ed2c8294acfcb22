import type { Consumer, Entry, Log } from '#core';
import { ABANDONED_QUEUE } from './layout.js';
import { logFault } from './outage.js';
import type { LogBody } from './record.js';
import { restore } from './results.js';
import type { Services } from './services.js';

/** Calls a tool's `onAbandon`. The call has ended already, so a failure here is only logged. */
export async function tidy({ info, onAbandon }: Entry, entries: readonly LogBody[], log: Log): Promise<void> {
  const steps = entries.filter((entry) => entry.type === 'step').filter(({ thrown }) => !thrown);
  try {
    await onAbandon?.(steps.map((step) => restore(step).value));
  } catch (err) {
    log.warn({ err, tool: info.name }, 'What a call began elsewhere could not be stopped.');
  }
}

/** Tidies after stored tasks. That falls to a worker, as the process that ended one may not have its tool. */
export function tidyAbandoned({ store, ledger, catalog, settings, log }: Services): Consumer {
  const deliver = async (id: string) => {
    const task = (await ledger.read(id))?.value;
    const entry = task && catalog.entries.get(task.tool);
    if (entry) await tidy(entry, await ledger.entries(id, 0, task.cursor), log.child({ taskId: id }));
  };
  return store
    .queue(ABANDONED_QUEUE)
    .consume((id) => deliver(id).catch(logFault(log, 'tidy after a task')), settings.concurrency);
}
