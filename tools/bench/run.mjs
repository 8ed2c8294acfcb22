import { median } from './median.mjs';
import { Stage } from './servers/stage.mjs';

async function sample({ measure, setup }, row, options) {
  const stage = new Stage();
  try {
    return await measure.sample(stage, { ...row, setup: { ...setup, ...row.setup } }, options);
  } finally {
    await stage.clear();
  }
}

function mediansOf(samples) {
  return Object.fromEntries(
    Object.keys(samples[0]).map((key) => [key, median(samples.map((each) => each[key]))]),
  );
}

/** Every row runs once in each round, so that a machine that drifts affects all alike. */
export async function runScenario(scenario, options) {
  const rounds = options.rounds ?? scenario.rounds ?? 3;
  const results = scenario.rows.map(({ name, server }) => ({ name, role: server.role, samples: [] }));
  for (let round = 1; round <= rounds; round++) {
    for (const [index, result] of results.entries()) {
      if (result.error) continue;
      console.error(`${scenario.name}, round ${round} of ${rounds}: ${result.name}`);
      try {
        result.samples.push(await sample(scenario, scenario.rows[index], options));
      } catch (error) {
        result.error = error.message;
      }
    }
  }
  return results.map((result) => (result.error ? result : { ...result, medians: mediansOf(result.samples) }));
}
