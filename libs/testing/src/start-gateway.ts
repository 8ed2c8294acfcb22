import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Configuration, launch, objectSource } from '#host';

export interface TestGatewayOptions {
  /** Toolsets, Nest modules and defined tools. */
  readonly modules?: readonly unknown[];
  /** The settings of `tercet.yaml`. By default it listens on free ports and has an empty store of its own. */
  readonly config?: Readonly<Record<string, unknown>> & { readonly admin?: object };
  readonly parts?: readonly string[];
}

export interface TestGateway {
  /** Empty if it runs no shell. */
  readonly url: string;
  readonly adminUrl: string;
  /** What it has logged so far. */
  readonly logs: readonly Record<string, unknown>[];
  stop(): Promise<void>;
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
  const settings = {
    listen: 0,
    store: join(folder, 'state.db'),
    ...config,
    admin: { listen: 0, ...config.admin },
  };
  try {
    const launched = await launch({
      configuration: new Configuration(objectSource(settings)),
      modules,
      parts,
      logTo,
    });
    const { url = '', adminUrl = '' } = launched.runtime;
    return { url, adminUrl, logs, stop: () => launched.stop({ handBackNow: true }).finally(removeFolder) };
  } catch (error) {
    await removeFolder();
    throw error;
  }
}
