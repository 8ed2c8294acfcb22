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
 * A measure's `open` starts a row's server, and gives a function that takes one sample. All the servers stay up and
 * are sampled in turn, so that a machine whose speed drifts affects all alike. The warm-up is more such rounds, which
 * are thrown away: V8 drops optimized code in a process that is left idle for long.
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

  const warmupRounds = measure.defaults.warmup ? Math.ceil(options.warmup / options.duration) : 0;
  for (let round = -warmupRounds; round < options.rounds; round++) {
    const isWarmup = round < 0;
    if (round === -warmupRounds || round === 0)
      console.error(`${name}: ${isWarmup ? 'warming up' : 'measuring'}`);
    for (const [index, result] of results.entries()) {
      await attempt(result, async () => {
        const sample = await samplers[index](isWarmup);
        if (!isWarmup) result.samples.push(sample);
      });
    }
  }
  await Promise.all(stages.map((stage) => stage.clear()));
  return results;
}
