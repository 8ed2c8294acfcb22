import { statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseArgs, parseEnv } from 'node:util';
import { isObject, SetupError, type JsonObject } from '#core';
import { reloadOnHangup } from './access/reload.js';
import { Configuration } from './config/configuration.js';
import { fileSource, readText } from './config/source.js';
import { launch, type Launched } from './launch.js';

export interface ProcessOptions {
  readonly config?: string;
  readonly listen?: string;
  readonly adminListen?: string;
}

/** The variables that came from `.env`, which a reload must read from it again. */
const fromDotenv = new Set<string>();

/**
 * Reads a configuration file as the commands do: with the `.env` beside it, and with the flags applied.
 * @param amend Changes the settings before they are checked.
 */
export function readConfiguration(
  options: ProcessOptions,
  amend?: (data: JsonObject) => JsonObject,
): Configuration {
  const { config = 'tercet.yaml', listen, adminListen } = options;
  const dotenv = join(dirname(config), '.env');
  for (const name of fromDotenv) Reflect.deleteProperty(process.env, name);
  // A folder of that name is a Python environment.
  if (statSync(dotenv, { throwIfNoEntry: false })?.isDirectory() === false) {
    const variables = parseEnv(readText(dotenv));
    for (const [name, value] of Object.entries(variables)) {
      if (process.env[name] === undefined) fromDotenv.add(name);
      process.env[name] ??= value;
    }
  }

  const source = fileSource(config);
  if (!isObject(source.data)) return new Configuration(source);
  const { admin } = source.data;
  const data = {
    ...source.data,
    ...(listen && { listen }),
    ...(adminListen && { admin: { ...(isObject(admin) && admin), listen: adminListen } }),
  };
  const locate: typeof source.locate = (path) => {
    if (listen && path.join('.') === 'listen') return '--listen';
    return adminListen && path.join('.') === 'admin.listen' ? '--admin-listen' : source.locate(path);
  };
  return new Configuration({ ...source, locate, data: amend?.(data) ?? data });
}

/** Makes a launched Tercet the whole of this process: a signal stops it in order, and insisting stops it at once. */
export function ownProcess(launched: Launched, stopOptions?: Parameters<Launched['stop']>[0]): () => void {
  const { log } = launched.runtime.core;
  let stopping = false;
  const stop = () => {
    if (stopping) return;
    stopping = true;
    // Tools may leave timers or sockets behind, so the process does not wait to fall idle.
    void launched.stop(stopOptions).finally(() => process.exit());
  };
  // npm forwards Ctrl-C to a process that the terminal has signaled too, so two can mean one.
  let signals = 0;
  for (const signal of ['SIGTERM', 'SIGINT'])
    process.on(signal, () => (signals++ > 1 ? process.exit(130) : stop()));
  // One tool's forgotten promise must not take down every other call in the process.
  process.on('unhandledRejection', (err) =>
    log.error({ err }, 'A promise was rejected and nothing handled it.'),
  );
  return stop;
}

export async function serve(parts: readonly string[], options: ProcessOptions): Promise<void> {
  const read = () => readConfiguration(options);
  const launching = launch({ configuration: read(), parts });
  reloadOnHangup(
    launching.then(({ runtime }) => runtime.core.policy),
    read,
  );
  ownProcess(await launching);
}

/** The whole of an app that runs one part. It takes the flags of `tercet serve`. */
export async function runApp(part: string): Promise<void> {
  const text = { type: 'string' } as const;
  try {
    const { values } = parseArgs({ options: { config: text, listen: text, 'admin-listen': text } });
    await serve([part], { ...values, adminListen: values['admin-listen'] });
  } catch (error) {
    console.error(error instanceof SetupError ? error.message : error);
    process.exit(1);
  }
}
