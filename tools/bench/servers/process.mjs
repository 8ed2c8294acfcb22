import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');

const megabytesOf = (pid, field) =>
  (new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(read(pid, 'status'))[1] * 1024) / 1e6;

export function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect').finally(() => socket.destroy());
}

/** A program under test. What it prints goes to the file `log`, but for stdout when it is `piped`. */
export class Process {
  startedAt = performance.now();

  constructor([program, ...args], { log, setup, piped, forks, spawnOptions }) {
    this.log = log;
    this.countsChildren = piped || forks;
    this.forks = forks;
    const file = openSync(log, 'a');
    this.child = spawn(program, args, {
      env: { ...process.env, ...setup?.env, NODE_ENV: 'production', BENCH_SETUP: JSON.stringify(setup) },
      stdio: piped ? ['pipe', 'pipe', file] : ['ignore', file, file],
      ...spawnOptions,
    });
    closeSync(file);
    this.closed = new Promise((resolve) => this.child.on('error', resolve).on('exit', resolve));
  }

  /** Tries `probe` until it succeeds. */
  async until(probe) {
    for (;;) {
      try {
        return await probe();
      } catch (error) {
        const ended = (this.child.exitCode ?? this.child.signalCode) !== null;
        if (ended || performance.now() - this.startedAt > 60_000) throw this.failure(error.message);
        await sleep(10);
      }
    }
  }

  failure(reason) {
    const output = execFileSync('tail', ['-c', '2000', this.log]);
    return new Error(`${this.child.spawnargs.join(' ')} does not answer: ${reason}\n${output}`);
  }

  /** With its children if it `forks` or is piped, since `tercet stdio` serves from one. Any other's are upstreams. */
  get pids() {
    const { pid } = this.child;
    const children = this.countsChildren ? read(pid, `task/${pid}/children`).match(/\d+/g) : null;
    return [pid, ...(children ?? [])];
  }

  /** User and system time of all its threads (utime and stime in proc(5)), and of the forks that have ended. */
  cpuMicroseconds() {
    return this.#total((pid) => {
      const fields = read(pid, 'stat').split(') ').at(-1).split(' ');
      const ticks = fields.slice(11, this.forks ? 15 : 13).reduce((sum, field) => sum + Number(field), 0);
      return (ticks / TICKS_PER_SECOND) * 1e6;
    });
  }

  residentMegabytes() {
    return this.#total((pid) => megabytesOf(pid, 'VmRSS'));
  }

  /** The pages of Node's own program that are in the resident size of both a process and its child. */
  sharedMegabytes() {
    const mapped = this.pids.map((pid) => megabytesOf(pid, 'RssFile'));
    return mapped.length > 1 ? Math.min(...mapped) : 0;
  }

  kill() {
    // On SIGQUIT, PostgreSQL ends its children too.
    this.child.kill(this.forks ? 'SIGQUIT' : 'SIGKILL');
    return this.closed;
  }

  #total = (measure) =>
    this.pids.reduce((sum, pid) => {
      try {
        return sum + measure(pid);
      } catch (error) {
        // A fork may end at any time.
        if (pid === this.child.pid) throw error;
        return sum;
      }
    }, 0);
}
