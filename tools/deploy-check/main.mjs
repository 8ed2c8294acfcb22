/** Checks what is in docker/ as far as that can be done with no container engine and no cluster. */
import assert from 'node:assert/strict';
import { Argument, program } from 'commander';
import { onPath } from '../programs.mjs';
import { checkChart } from './chart.mjs';
import { checkImage } from './image.mjs';
import { checkStack } from './stack.mjs';
import { readShipped, Workbench } from './workbench.mjs';

const CHECKS = {
  rules: { needs: ['promtool'], check: checkRules },
  chart: { needs: ['helm'], check: checkChart },
  stack: { needs: ['docker-compose', 'nginx', 'prometheus', 'promtool', 'redis-server'], check: checkStack },
  postgres: {
    needs: ['docker-compose', 'nginx', 'initdb'],
    check: (bench) => checkStack(bench, 'compose.postgres.yaml'),
  },
  image: { needs: ['npm', 'git'], check: checkImage },
};

async function checkRules(bench) {
  await bench.run(['promtool', 'check', 'config', 'docker/prometheus/prometheus.yml']);
  await bench.run(['promtool', 'test', 'rules', 'docker/prometheus/alerts.test.yml']);
  const tests = readShipped('prometheus/alerts.test.yml');
  for (const name of readShipped('prometheus/alerts.yml').match(/(?<=alert: )\w+/g))
    assert.ok(tests.includes(`alertname="${name}"`), `No test makes ${name} fire.`);
}

const which = new Argument('[check...]', 'by default all but "image", which installs every dependency again');
program
  .name('npm run check:deploy --')
  .addArgument(which.choices(Object.keys(CHECKS)))
  .parse();
const names = program.args.length > 0 ? program.args : ['rules', 'chart', 'stack', 'postgres'];

const needed = new Set(names.flatMap((name) => CHECKS[name].needs));
const missing = [...needed].filter((tool) => !onPath(tool));
if (missing.length > 0)
  program.error(`Not on PATH: ${missing.join(', ')}. docs/reference/deployment.md says where to get them.`);

for (const name of names) {
  const bench = new Workbench();
  const started = performance.now();
  try {
    await CHECKS[name].check(bench);
    console.log(`${name}: passed in ${Math.round((performance.now() - started) / 1000)} s.`);
  } catch (error) {
    console.error(`${name}: failed.`, error, bench.printed);
    process.exitCode = 1;
  } finally {
    await bench.cleanUp();
  }
}
