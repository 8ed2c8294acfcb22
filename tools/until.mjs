import { setTimeout as sleep } from 'node:timers/promises';

/** The first truthy value of `look`. A throw counts as not yet. */
export async function until(look, patience = 40_000) {
  const giveUp = Date.now() + patience;
  let cause;
  while (Date.now() < giveUp) {
    try {
      const seen = await look();
      if (seen) return seen;
    } catch (error) {
      cause = error;
    }
    await sleep(20);
  }
  throw new Error(`Never held: ${look}`, { cause });
}
