import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { clients, Session, type Connect } from '#clients';
import { isObject } from '#core';
import { Configuration, launch, objectSource, readConfiguration } from '#host';
import { credentials, type TestCaller } from './callers.js';

export interface TestGatewayOptions {
  /** Toolsets, Nest modules and defined tools. */
  readonly modules?: readonly unknown[];
  /**
   * The settings of `tercet.yaml`. By default it listens on free ports and has an empty store of its own.
   * Or the path of the file, whose own addresses, store, audit file and tracing are then left out.
   */
  readonly config?: string | (Readonly<Record<string, unknown>> & { readonly admin?: object });
  readonly parts?: readonly string[];
}

export interface TestGateway {
  /** Empty if it runs no shell. */
  readonly url: string;
  readonly adminUrl: string;
  /** What it has logged so far. */
  readonly logs: readonly Record<string, unknown>[];
  /**
   * A caller's way to the tools, over HTTP and through every guard. The caller needs no real credential.
   * @param via One of Tercet's shells, or the client of another. The default is `rest`.
   */
  readonly as: (caller: TestCaller, via?: keyof typeof clients | Connect) => Session;
  /** The credentials of a caller, for requests that a test makes itself. */
  readonly headersFor: (caller: TestCaller) => Record<string, string>;
  readonly stop: () => Promise<void>;
}

/** Starts a real gateway inside the test's process. */
export async function startGateway({
  modules,
  config = {},
  parts,
}: TestGatewayOptions = {}): Promise<TestGateway> {
  const folder = await mkdtemp(join(tmpdir(), 'tercet-'));
  const removeFolder = () => rm(folder, { recursive: true, force: true });
  const logs: Record<string, unknown>[] = [];
  const logTo = { write: (line: string) => logs.push(JSON.parse(line) as Record<string, unknown>) };
  try {
    const configuration = configure(config, join(folder, 'state.db'));
    const launched = await launch({ configuration, modules, parts, logTo });
    const { url = '', adminUrl = '', core } = launched.runtime;
    const headersFor = credentials(core);
    return {
      ...{ url, adminUrl, logs, headersFor },
      as(caller, via = 'rest') {
        const connect = typeof via === 'string' ? clients[via] : via;
        return new Session(connect({ url, headers: headersFor(caller) }));
      },
      stop: () => launched.stop({ handBackNow: true }).finally(removeFolder),
    };
  } catch (error) {
    await removeFolder();
    throw error;
  }
}

function configure(config: NonNullable<TestGatewayOptions['config']>, store: string): Configuration {
  if (typeof config !== 'string') {
    return new Configuration(
      objectSource({ listen: 0, store, ...config, admin: { listen: 0, ...config.admin } }),
    );
  }
  // A test must not take the deployment's ports, run its tasks or add to its records.
  return readConfiguration(
    { config, listen: '0', adminListen: '0' },
    ({ publicUrl, tracing, audit, ...rest }) => ({
      ...rest,
      store,
      audit: isObject(audit) ? { ...audit, file: undefined } : audit,
    }),
  );
}
