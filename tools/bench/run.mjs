import { Stage } from './servers/stage.mjs';

/** Keeps a row's first error, and leaves the row alone from then on. */
async function attempt(result, work) {
  if (result.error) return;
  try {
    await work();
  } catch (error) {
    result.error = error.message;
  }
}

/**
 * A measure's `open` starts a row's server, warms it up and gives a function that takes one sample. All the servers
 * then stay up and are sampled in turn, so that a machine whose speed drifts affects all alike.
 */
export async function runRows({ name, measure, setup }, rows, options) {
  const results = rows.map(({ name, isBaseline }) => ({ name, isBaseline, samples: [] }));
  const stages = rows.map(() => new Stage());
  const samplers = [];
  for (const [index, row] of rows.entries()) {
    console.error(`${name}: starting ${row.name}`);
    await attempt(results[index], async () => {
      samplers[index] = await measure.open(
        stages[index],
        { ...row, setup: { ...setup, ...row.setup } },
        options,
      );
    });
  }
  for (let round = 1; round <= options.rounds; round++) {
    console.error(`${name}: round ${round} of ${options.rounds}`);
    for (const [index, result] of results.entries()) {
      await attempt(result, async () => result.samples.push(await samplers[index]()));
    }
  }
  await Promise.all(stages.map((stage) => stage.clear()));
  return results;
}
