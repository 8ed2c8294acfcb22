import { createInterface } from 'node:readline';
import { quantile } from '../quantile.mjs';
import { CORES, pin } from '../servers/cores.mjs';
import { check, numbered } from './exchange.mjs';

const idOf = (message) => /"id":"(r\d+)"/.exec(message)?.[1];

/** Speaks to a process on its stdin and stdout. A connection is here one request in flight. */
export class StdioClient {
  #waiting = new Map();
  #running;
  #stdin;

  constructor(running) {
    this.#running = running;
    this.#stdin = running.child.stdin.on('error', () => {});
    createInterface({ input: running.child.stdout })
      .on('line', (line) => this.#waiting.get(idOf(line))?.resolve(line))
      .on('close', () => this.#fail('it closed its output'));
  }

  async send(exchange) {
    const body = numbered(exchange.body);
    const id = idOf(body);
    // Requests that are made together share a write, so that this side is not what limits the rate.
    this.#stdin.cork();
    this.#stdin.write(`${body}\n`, (error) => error && this.#fail(error.message));
    process.nextTick(() => this.#stdin.uncork());

    const text = id ? await new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject })) : '';
    this.#waiting.delete(id);
    check(exchange, text);
    return { headers: {}, text };
  }

  async load(exchanges, { seconds, connections, core = CORES.all }) {
    pin(process.pid, core);
    const times = [];
    const start = performance.now();
    const connection = async () => {
      for (let sent; (sent = performance.now()) < start + seconds * 1000;) {
        await this.send(exchanges[times.length % exchanges.length]);
        times.push(performance.now() - sent);
      }
    };
    try {
      await Promise.all(Array.from({ length: connections }, connection));
      const took = (performance.now() - start) / 1000;
      return { requests: times.length, seconds: took, p50: quantile(times, 0.5), p99: quantile(times, 0.99) };
    } finally {
      pin(process.pid, CORES.all);
    }
  }

  #fail(reason) {
    for (const { reject } of this.#waiting.values()) reject(this.#running.failure(reason));
  }
}
