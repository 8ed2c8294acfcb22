import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { Argument, InvalidArgumentError, program } from 'commander';
import { describeRun, describeScenario } from './report.mjs';
import { runScenario } from './run.mjs';
import { scenarios } from './scenarios.mjs';
import { installPeers } from './servers/peers.mjs';
import { CORES } from './servers/process.mjs';

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(text);
}

const listing = Object.entries(scenarios).map(
  ([name, { about, optIn }]) => `  ${name.padEnd(16)}${about}${optIn ? ' (only when named)' : ''}`,
);

program
  .name('npm run bench --')
  .description('Runs Tercet and its peers side by side. Prints Markdown tables, with progress on stderr.')
  .addArgument(new Argument('[scenario...]').choices(Object.keys(scenarios)))
  .option('--duration <seconds>', 'how long each sample is measured', count, 4)
  .option('--warmup <seconds>', 'how long each server is warmed up first', count, 8)
  .option('--rounds <count>', 'samples of each row (default: 3, and 1 for task-history)', count)
  .option('--only <pattern>', 'only the rows whose name matches', (text) => new RegExp(text, 'i'))
  .option('--stored <count>', 'how many tasks task-history stores', count, 1_000_000)
  .option('--json <file>', 'also write every sample there')
  .addHelpText('after', `\nScenarios:\n${listing.join('\n')}`)
  .parse();

const options = program.opts();
const names =
  program.args.length > 0 ? program.args : Object.keys(scenarios).filter((name) => !scenarios[name].optIn);
const chosen = names
  .map((name) => ({ ...scenarios[name], name }))
  .map((scenario) => ({
    ...scenario,
    rows: scenario.rows.filter(({ name }) => options.only?.test(name) ?? true),
  }))
  .filter(({ rows }) => rows.length > 0);

if (chosen.length === 0) program.error(`No row matches ${options.only}.`);
if (CORES.server === CORES.client) program.error('The benchmark needs two cores.');
for (const needed of ['wrk', 'taskset']) {
  if (spawnSync(needed, ['--version']).error) program.error(`The benchmark needs ${needed} on the PATH.`);
}
if (chosen.some(({ rows }) => rows.some(({ server }) => server.role !== 'tercet'))) installPeers();

// A signal would otherwise skip the exit handlers, which stop the servers and remove their files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.log(describeRun(options));
const results = {};
for (const scenario of chosen) {
  results[scenario.name] = await runScenario(scenario, options);
  console.log(`\n${describeScenario(scenario, results[scenario.name])}`);
  if (options.json) writeFileSync(options.json, JSON.stringify(results, null, 2));
  if (results[scenario.name].some(({ error }) => error)) process.exitCode = 1;
}
