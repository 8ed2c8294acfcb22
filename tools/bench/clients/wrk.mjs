import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { pinned } from '../servers/cores.mjs';
import { reserveNumbers, UNIQUE } from './exchange.mjs';

const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));
const PATIENCE_SECONDS = 30;

function toLua(value) {
  if (typeof value !== 'object') return JSON.stringify(value);
  const fields = Array.isArray(value)
    ? value.map(toLua)
    : Object.entries(value).map(([key, field]) => `[${toLua(key)}]=${toLua(field)}`);
  return `{${fields.join()}}`;
}

/** One wrong or missing answer fails the run. */
export async function wrk({ origin, folder }, exchanges, { seconds, connections, limit = 1e8, core }) {
  const plan = join(folder, 'plan.lua');
  const planned = exchanges.map((exchange) => ({ ...exchange, body: exchange.body.split(UNIQUE) }));
  writeFileSync(
    plan,
    `return ${toLua({ first: reserveNumbers(limit), seconds, limit, exchanges: planned })}`,
  );

  const times = [`-d${Math.ceil(seconds) + PATIENCE_SECONDS}s`, '--timeout', `${PATIENCE_SECONDS}s`];
  const command = ['wrk', '-t1', `-c${connections}`, ...times, '-s', SCRIPT, origin, '--', plan];
  const [program, ...args] = pinned(core, command);
  const { stdout, stderr } = await promisify(execFile)(program, args);
  const { wrong, lost, ...run } = JSON.parse(stdout.trim().split('\n').at(-1));
  if (wrong > 0 || lost > 0) {
    throw new Error(`Of ${run.requests} answers ${wrong} were wrong, and ${lost} more never came. ${stderr}`);
  }
  return run;
}
