import { Session, type Connect } from '#clients';
import type { Shell } from 'tercet/shell';
import { startGateway } from '../start-gateway.js';
import { callChecks } from './calls.js';
import { props, type Stage } from './stage.js';
import { taskChecks } from './tasks.js';

export interface ContractOptions {
  /** The shell, or the name of one of Tercet's own. */
  readonly shell: Shell | string;
  readonly connect: Connect;
  /** The shell's own section of the configuration. */
  readonly options?: object;
}

/** Long enough for a busy machine. Not every test runner has a limit of its own. */
const PATIENCE = 50_000;

/**
 * What every shell must do, as titles and tests for any runner. Each test starts and stops a gateway of its own.
 * @example for (const [title, check] of shellContract({ shell, connect })) test(title, check);
 */
export function shellContract(options: ContractOptions): [title: string, check: () => Promise<void>][] {
  return Object.entries({ ...callChecks, ...taskChecks }).map(([title, check]) => [
    title,
    () => perform(check, options),
  ]);
}

async function perform(check: (stage: Stage) => Promise<void>, { shell, connect, options }: ContractOptions) {
  const name = typeof shell === 'string' ? shell : shell.name;
  const { modules, expose, ran, gate } = props(name);
  const gateway = await startGateway({
    modules,
    parts: [name, 'worker'],
    config: {
      shells: typeof shell === 'string' ? [] : [shell],
      auth: { apiKeys: ['alice', 'bob'].map((id) => ({ id, key: id, groups: ['callers'] })) },
      expose,
      tasks: { wait: '100ms', backoff: '1ms', drain: '0s' },
      ...(options && { [name]: options }),
    },
  });
  const sending = (headers: Record<string, string>) => new Session(connect({ url: gateway.url, headers }));
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(reject, PATIENCE, new Error('No answer came. Does the shell wait for a task to end?'));
  });
  try {
    const [alice, bob] = [
      sending({ authorization: 'Bearer alice' }),
      sending({ authorization: 'Bearer bob' }),
    ];
    await Promise.race([check({ alice, bob, sending, ran, gate }), late]);
  } finally {
    clearTimeout(timer);
    gate.opened.raise();
    await gateway.stop();
  }
}
