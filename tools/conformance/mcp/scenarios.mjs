import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { roundRobin, serve } from './replicas.mjs';
import { folderOf, runOfficial } from './suite.mjs';

const CONFIG = fileURLToPath(new URL('fixtures/tercet.yaml', import.meta.url));
const REVISIONS = ['2026-07-28', '2025-11-25'];

/** The suite leaves these out of its score and its exit code, so each is judged here. */
const TASK_SCENARIOS = [
  'tasks-lifecycle',
  'tasks-capability-negotiation',
  'tasks-wire-fields',
  'tasks-request-state-removal',
  'tasks-mrtr-input',
  'tasks-request-headers',
  'tasks-dispatch-and-envelope',
  'tasks-required-task-error',
  'tasks-mrtr-composition',
];

/** Runs the official suite on two replicas behind a round-robin proxy. Yields `{ name, problems }`. */
export async function* runScenarios(folder) {
  const env = { STORE: join(folder, 'state.db') };
  const proxy = await roundRobin(await Promise.all([serve(CONFIG, env), serve(CONFIG, env)]));

  for (const revision of REVISIONS) {
    const results = join(folder, revision);
    const run = await runOfficial('conformance', [
      'server',
      '--url',
      `${proxy}/mcp`,
      '--requirements',
      revision,
      '-o',
      results,
    ]);
    const checks = checksIn(results);
    const { server: scored } = parse(
      readFileSync(join(folderOf('conformance'), `requirements/${revision}.yaml`), 'utf8'),
    );
    const tasks = revision === REVISIONS[0] ? TASK_SCENARIOS : [];

    const passed = scored.filter((name) => problemsWith(name, checks).length === 0);
    const problems = scored.flatMap((name) => problemsWith(name, checks));
    if (!run.passed && problems.length === 0) problems.push(run.output.slice(-2000));
    yield { name: `MCP ${revision}: ${passed.length}/${scored.length}`, problems };

    for (const name of tasks) yield { name, problems: problemsWith(name, checks) };

    const others = [...checks.keys()].filter((name) => !scored.includes(name) && !tasks.includes(name));
    yield {
      name: `MCP ${revision}: no failure in ${others.length} other unscored scenarios`,
      problems: others.flatMap((name) => failuresOf(name, checks)),
    };
  }
}

function checksIn(results) {
  const entries = readdirSync(results).map((name) => [
    /^server-(.*)-\d{4}-\d\d-\d\dT/.exec(name)[1],
    JSON.parse(readFileSync(join(results, name, 'checks.json'), 'utf8')),
  ]);
  return new Map(entries);
}

function failuresOf(scenario, checks) {
  return (checks.get(scenario) ?? [])
    .filter(({ status }) => status === 'FAILURE')
    .map(({ id, errorMessage }) => `${scenario}, ${id}: ${errorMessage}`);
}

/** A scenario that did not run, or that skipped all of its checks, has not passed. */
function problemsWith(scenario, checks) {
  const ran = checks.get(scenario)?.some(({ status }) => status === 'SUCCESS');
  return [...failuresOf(scenario, checks), ...(ran ? [] : [`${scenario}: no check passed`])];
}
