// The Lua scripts that do all reading and writing, each as one atomic step.
import type { Redis } from 'ioredis';
import { COMMIT } from './commit.js';
import { PRELUDE } from './prelude.js';
import { READ } from './read.js';
import { LEASE, RAISE_FORMAT, REMOVE_LEASE, SWEEP, TOUCH } from './upkeep.js';

export { replicatedKey } from './upkeep.js';

const SCRIPTS = {
  commit: COMMIT,
  read: READ,
  sweep: SWEEP,
  touch: TOUCH,
  lease: LEASE,
  removeLease: REMOVE_LEASE,
  raiseFormat: RAISE_FORMAT,
};

export type RunScript = (name: keyof typeof SCRIPTS, ...args: (string | number)[]) => Promise<unknown>;

export function formatKey(namespace: string): string {
  return `${namespace}format`;
}

export function defineScripts(redis: Redis, namespace: string): RunScript {
  for (const [name, body] of Object.entries(SCRIPTS)) {
    redis.defineCommand(`tercet:${name}`, { lua: PRELUDE + body, numberOfKeys: 2 });
  }
  const commands = redis as unknown as Record<
    `tercet:${keyof typeof SCRIPTS}`,
    (...args: unknown[]) => never
  >;
  // Naming a key that never exists makes a Cluster refuse the whole script while the slot is being moved,
  // where it would otherwise stop halfway, at the first key that has gone.
  const keys = [formatKey(namespace), `${namespace}absent`];
  return (name, ...args) => commands[`tercet:${name}`](keys, namespace, args);
}
