import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { headersOf, reserveNumbers, UNIQUE } from './client.mjs';
import { pinned } from './servers/process.mjs';

export const CONNECTIONS = 32;
const SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));

function toLua(value) {
  if (typeof value !== 'object') return JSON.stringify(value);
  const fields = Array.isArray(value)
    ? value.map(toLua)
    : Object.entries(value).map(([key, field]) => `[${toLua(key)}]=${toLua(field)}`);
  return `{${fields.join()}}`;
}

/** Gives `{ requests, seconds, p99 }`. One wrong or missing answer fails the run. */
export async function wrk(stage, target, exchanges, { seconds, core }) {
  const plan = join(stage.folder, 'plan.lua');
  const planned = exchanges.map((exchange) => ({
    ...exchange,
    headers: headersOf(target, exchange),
    body: exchange.body.split(UNIQUE),
  }));
  writeFileSync(plan, `return ${toLua({ first: reserveNumbers(1e8), exchanges: planned })}`);

  const load = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}s`, '--timeout', '30s'];
  const [program, ...args] = pinned(core, ['wrk', ...load, '-s', SCRIPT, target.origin, '--', plan]);
  const { stdout, stderr } = await promisify(execFile)(program, args);
  const { wrong, lost, ...run } = JSON.parse(stdout.trim().split('\n').at(-1));
  if (wrong > 0 || lost > 0) {
    throw new Error(`Of ${run.requests} answers ${wrong} were wrong, and ${lost} more never came. ${stderr}`);
  }
  if (run.requests === 0) throw new Error(`No answer came in ${seconds} s. Raise --warmup and --duration.`);
  return run;
}
