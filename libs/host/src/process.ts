import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import type { Type } from '@nestjs/common';
import { filesOf, readConfiguration, watchFiles, type ProcessOptions } from '#config';
import { SetupError, TercetError, type Log } from '#core';
import { trackCallbacks } from '#tasks';
import { safeError } from '#telemetry';
import { launch, type Launched, type LaunchOptions } from './launch.js';
import type { StopOptions } from './runtime/runtime.js';

/**
 * Ties the process to a Tercet that is being launched. SIGTERM or SIGINT stops it gracefully and exits, and a third
 * signal exits at once. Returns a function that does what the first signal does.
 */
export function ownProcess(launch: Launched | Promise<Launched>, stopOptions?: StopOptions): () => void {
  const launching = Promise.resolve(launch);
  // A start that fails is reported by whoever began it.
  const whenStarted = (act: (log: Log) => void) =>
    void launching.then(
      ({ runtime }) => act(runtime.core.log),
      () => undefined,
    );
  // After one burst, V8 may decide for good that some object of a request is long-lived, and allocate it in old space,
  // where it keeps its whole request alive. Such a process takes about a third more CPU for each call. The flag is set
  // only after the start: from then on V8 refuses cached code, so each new thread would compile Node itself again.
  whenStarted(() => setFlagsFromString('--no-allocation-site-pretenuring'));
  let stopping = false;
  const stop = () => {
    if (stopping) return;
    stopping = true;
    // Tools may leave timers or sockets behind, so the process does not wait to fall idle.
    void launching.then((launched) => launched.stop(stopOptions)).finally(() => process.exit());
  };

  // These come first, as a worker takes tasks before the launch is over.
  const failRunOf = trackCallbacks();
  process.on('uncaughtException', (err) => {
    const tool = failRunOf(err);
    whenStarted((log) => {
      if (tool !== undefined) {
        log.error({ err, tool }, 'A callback of the tool threw.');
        return;
      }
      // Nothing says what it left half done, so the process finishes its work and makes way for a new one.
      log.error({ err }, 'An error that belongs to no call was thrown, so the process is stopping.');
      process.exitCode = 1;
      stop();
    });
  });
  process.on('unhandledRejection', (err) => {
    const tool = failRunOf(err);
    whenStarted((log) => log.error({ err, tool }, 'A promise was rejected and nothing handled it.'));
  });

  // npm forwards Ctrl-C to a process that the terminal has signaled too, so one Ctrl-C can arrive twice.
  let signals = 0;
  whenStarted(() => {
    for (const signal of ['SIGTERM', 'SIGINT'])
      process.on(signal, () => (signals++ > 1 ? process.exit(130) : stop()));
  });
  return stop;
}

export interface ServeOptions extends ProcessOptions {
  /** Reloads whenever the configuration or its `.env` changes. */
  readonly watch?: boolean;
}

/** `tercet serve`: runs the parts named, or all. */
export function serve(parts: readonly string[], options: ServeOptions): Promise<void> {
  return run({ parts }, options);
}

/** Runs an app's module as the whole process. It takes the flags of `tercet serve`. */
export async function runApp(module: Type): Promise<void> {
  const text = { type: 'string' } as const;
  try {
    const { values } = parseArgs({
      options: { config: text, listen: text, 'admin-listen': text, watch: { type: 'boolean' } },
    });
    await run({ module }, { ...values, adminListen: values['admin-listen'] });
  } catch (error) {
    console.error(error instanceof SetupError ? error.message : error);
    process.exit(1);
  }
}

async function run(what: Pick<LaunchOptions, 'parts' | 'module'>, options: ServeOptions): Promise<void> {
  // A start that fails is reported below.
  const reload = () =>
    void launching.then(
      ({ runtime: { core } }) => core.policy.reload(options, (next) => core.upstreams.prepare(next)),
      () => undefined,
    );
  // Both begin before the start, during which a change would otherwise be missed, and SIGHUP would end the process.
  process.on('SIGHUP', reload);
  if (options.watch) void watchFiles(filesOf(options), reload);
  const launching = launch({ ...what, configuration: readConfiguration(options) });
  ownProcess(launching);
  await launching.catch((error: unknown) => {
    throw error instanceof SetupError || error instanceof TercetError ? error : safeError(error);
  });
}
