import { GatewayClient, type Connect } from '#clients';
import type { Shell } from 'tercet/shell';
import { startGateway } from '../start-gateway.js';
import { callChecks } from './calls.js';
import { createFixture, type CheckContext } from './fixture.js';
import { taskChecks } from './tasks.js';

export interface ContractOptions {
  /** The shell, or the name of one of Tercet's own. */
  readonly shell: Shell | string;
  /** Makes a client that speaks the shell's protocol. */
  readonly connect: Connect;
  /** The shell's own section of the configuration. */
  readonly options?: object;
}

/** Long enough for a busy machine. Not every test runner has a limit of its own. */
const TIMEOUT_MS = 50_000;

/**
 * What every shell must do, as titles and tests for any runner. Each test starts and stops a gateway of its own.
 *
 * @example
 * ```ts
 * import { test } from 'node:test';
 * import { clients, shellContract } from 'tercet/testing';
 *
 * // For a shell of your own, give the shell itself and a `Connect` for it.
 * for (const [title, check] of shellContract({ shell: 'rest', connect: clients.rest })) void test(title, check);
 * ```
 */
export function shellContract(options: ContractOptions): [title: string, check: () => Promise<void>][] {
  return Object.entries({ ...callChecks, ...taskChecks }).map(([title, check]) => [
    title,
    () => runCheck(check, options),
  ]);
}

async function runCheck(
  check: (context: CheckContext) => Promise<void>,
  { shell, connect, options }: ContractOptions,
) {
  const name = typeof shell === 'string' ? shell : shell.name;
  const { modules, apiKeys, expose, ran, gate, callbackUrl } = createFixture(name);
  const gateway = await startGateway({
    modules,
    parts: [name, 'worker'],
    config: {
      shells: typeof shell === 'string' ? [] : [shell],
      auth: { apiKeys },
      expose,
      tasks: { wait: '100ms', backoff: '1ms', drain: '0s' },
      ...(options && { [name]: options }),
    },
  });
  const withHeaders = (headers: Record<string, string>) =>
    new GatewayClient(connect({ url: gateway.url, headers }));
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(
      reject,
      TIMEOUT_MS,
      new Error('No answer came. Does the shell wait for a task to end, or leave out its "waiting"?'),
    );
  });
  try {
    const withKey = (key: string) => withHeaders({ authorization: `Bearer ${key}` });
    const callers = {
      alice: withKey('alice'),
      bob: withKey('bob'),
      acme: withKey('acme'),
      globex: withKey('globex'),
    };
    await Promise.race([check({ ...callers, withHeaders, ran, gate, callbackUrl }), timeout]);
  } finally {
    clearTimeout(timer);
    gate.opened.resolve();
    await gateway.stop();
  }
}
