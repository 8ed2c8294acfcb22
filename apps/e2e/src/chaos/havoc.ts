import { setTimeout as sleep } from 'node:timers/promises';

/** Longer than it takes to be found dead, so that a frozen worker wakes to find its tasks gone. */
const FREEZE = 9000;

/** Keeps parts running, and strikes them in a seeded order in which each gets its turn. */
export class Havoc {
  strikes = [];
  #servers = new Map();

  /** @param parts A name for each process, and the way to start it. */
  constructor(parts, redis, shuffle) {
    Object.assign(this, { parts, redis, shuffle });
  }

  get gateways() {
    return [...this.#servers.values()].filter(({ url }) => url);
  }

  get victims() {
    return [...Object.keys(this.parts), ...(this.redis ? ['redis'] : []), 'freeze'];
  }

  start() {
    return Promise.all(Object.keys(this.parts).map((name) => this.#start(name)));
  }

  /** Strikes everything once, each time `ready` resolves. The freeze lasts through the strikes that follow it. */
  async round(ready) {
    const victims = this.shuffle(this.victims);
    let thawed;
    for (const victim of victims) {
      await ready();
      this.strikes.push(victim);
      if (victim === 'freeze') thawed = this.#freeze(victims);
      else if (victim === 'redis') await this.redis.restart();
      else
        await this.#servers
          .get(victim)
          .kill()
          .then(() => this.#start(victim));
    }
    await thawed;
  }

  async #freeze(victims) {
    // The worker that was struck first is the likelier to be left alone until it thaws.
    const { child } = this.#servers.get(victims.find((name) => name.startsWith('worker')));
    child.kill('SIGSTOP');
    await sleep(FREEZE);
    child.kill('SIGCONT');
  }

  async #start(name) {
    this.#servers.set(name, await this.parts[name]());
  }
}
