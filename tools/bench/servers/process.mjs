import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = Number(execFileSync('getconf', ['CLK_TCK']));

function statusOf(pid, field) {
  return new RegExp(`^${field}:\\s*(.*)$`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];
}

/** The first and last cores that this process may use, which in a container need not start at 0. */
const allowed = statusOf('self', 'Cpus_allowed_list').match(/\d+/g);
export const CORES = { server: allowed[0], client: allowed.at(-1) };

export function pinned(core, command) {
  return core === undefined ? command : ['taskset', '-c', core, ...command];
}

export function accepts(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect').finally(() => socket.destroy());
}

/** A program under test. What it prints goes to a file in `folder`, but for stdout when it is `piped`. */
export class Process {
  startedAt = performance.now();

  constructor(command, { folder, core, setup, piped }) {
    this.log = join(folder, `${basename(command[0])}.log`);
    const log = openSync(this.log, 'a');
    const [program, ...args] = pinned(core, command);
    this.child = spawn(program, args, {
      env: { ...process.env, NODE_ENV: 'production', BENCH_SETUP: JSON.stringify(setup) },
      stdio: piped ? ['pipe', 'pipe', log] : ['ignore', log, log],
    });
    closeSync(log);
    this.closed = new Promise((resolve) => this.child.on('error', resolve).on('close', resolve));
    process.on('exit', this.#kill);
  }

  #kill = () => this.child.kill('SIGKILL');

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
    const output = readFileSync(this.log, 'utf8').slice(-2000);
    return new Error(`${this.child.spawnargs.join(' ')} did not start: ${reason}\n${output}`);
  }

  /** User and system time of all its threads (utime and stime in proc(5)). */
  cpuMicroseconds() {
    const fields = readFileSync(`/proc/${this.child.pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
    return ((Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND) * 1e6;
  }

  residentMegabytes() {
    return (parseInt(statusOf(this.child.pid, 'VmRSS')) * 1024) / 1e6;
  }

  async stop() {
    process.off('exit', this.#kill);
    this.#kill();
    await this.closed;
  }
}
