import { writeFileSync } from 'node:fs';
import { Argument, InvalidArgumentError, program } from 'commander';
import { onPath } from '../programs.mjs';
import { describeRun, describeScenario } from './report.mjs';
import { runRows } from './run.mjs';
import { scenarios } from './scenarios/index.mjs';
import { CORES } from './servers/cores.mjs';
import { installPeers } from './servers/peers.mjs';

function positive(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Expected a number above 0.');
  return Number(text);
}

const count = (text) => Math.ceil(positive(text));

const listing = Object.entries(scenarios).map(
  ([name, { about, optIn }]) => `  ${name.padEnd(20)}${about}${optIn ? ' (only when named)' : ''}`,
);

program
  .name('npm run bench --')
  .description('Runs Tercet and its peers side by side. Prints Markdown tables, with progress on stderr.')
  .addArgument(new Argument('[scenario...]').choices(Object.keys(scenarios)))
  .option(
    '--duration <seconds>',
    'how long each sample is measured (calls: 0.25; start: 2; soak: 600)',
    positive,
  )
  .option('--warmup <seconds>', 'the longest warm-up, which 20,000 requests end (calls: 8)', positive)
  .option('--rounds <count>', 'samples of each row (calls: 15)', count)
  .option('--only <pattern>', 'only the rows whose name matches', (text) => new RegExp(text, 'i'))
  .option(
    '--stored <count>',
    'how many tasks or records task-history, task-search, sleeping, overview and audit-search store',
    count,
    1_000_000,
  )
  .option('--json <file>', 'also write every sample there')
  .addHelpText('after', `\nScenarios:\n${listing.join('\n')}`)
  .parse();

const given = program.opts();
const names =
  program.args.length > 0 ? program.args : Object.keys(scenarios).filter((name) => !scenarios[name].optIn);
const chosen = names
  .map((name) => ({
    ...scenarios[name],
    name,
    groups: scenarios[name].groups
      .map((rows) => rows.filter((row) => given.only?.test(row.name) ?? true))
      .filter((rows) => rows.length > 0),
  }))
  .filter(({ groups }) => groups.length > 0);

if (chosen.length === 0) program.error(`No row matches ${given.only}.`);
if (CORES.server === CORES.client) program.error('The benchmark needs two cores.');
for (const needed of ['wrk', 'taskset', 'redis-server', 'initdb']) {
  if (!onPath(needed)) program.error(`The benchmark needs ${needed} on the PATH.`);
}
installPeers();

// A signal would otherwise skip the exit handlers, which stop the servers and remove their files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.log(describeRun());
const results = {};
for (const scenario of chosen) {
  const options = { ...scenario.measure.defaults, ...scenario.defaults, ...given };
  const start = performance.now();
  const groups = (results[scenario.name] = []);
  for (const rows of scenario.groups) groups.push(await runRows(scenario, rows, options));

  const seconds = (performance.now() - start) / 1000;
  console.log(`\n${describeScenario(scenario, groups, { ...options, seconds })}`);
  if (given.json) writeFileSync(given.json, JSON.stringify(results, null, 2));
  if (groups.flat().some(({ error }) => error)) process.exitCode = 1;
}
