import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

/** Runs a built module of this library on a worker thread. An uncaught error there ends the process, on purpose. */
export function startThread(module: string, workerData?: unknown): Worker {
  return new Worker(createRequire(import.meta.url).resolve(`#threads/${module}`), {
    workerData,
    // The application's preloads and loaders would only cost memory here.
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
}
