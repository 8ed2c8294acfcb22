import { fork, type ChildProcess } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, dirname, relative, resolve } from 'node:path';
import { watch } from 'chokidar';
import type { ProcessOptions } from '#host';

const SOURCE = /\.(?:[cm]?[jt]s|ya?ml)$|^\.env$/;
const SETTLE = 100;

/** Runs the server in a child process, and starts it afresh when the configuration or a source file changes. */
export function supervise(options: ProcessOptions): void {
  const config = resolve(options.config ?? 'tercet.yaml');
  const folder = dirname(config);
  let server: ChildProcess | undefined;
  let starts = 0;
  let next: 'wait' | 'restart' | 'exit' = existsSync(config) ? 'wait' : 'exit';

  const start = () => {
    server = fork(new URL('server.js', import.meta.url), [
      JSON.stringify({ ...options, isRestart: starts > 0 }),
    ]);
    server.once('message', () => starts++);
    server.once('exit', (code) => {
      server = undefined;
      if (next === 'exit') process.exit(code ?? 1);
      if (next === 'restart') start();
      else console.error('Waiting for a file to change.');
      next = 'wait';
    });
  };
  const stop = (then: typeof next) => {
    if (!server && then === 'exit') process.exit();
    if (!server) start();
    else {
      if (next !== 'exit') next = then;
      if (server.connected) server.disconnect();
    }
  };

  let timer: NodeJS.Timeout | undefined;
  const ignored = (path: string, stats?: { isFile(): boolean }) =>
    stats?.isFile()
      ? !SOURCE.test(basename(path))
      : /^(?:\.(?!env$)|node_modules$|dist$)/.test(basename(relative(folder, path)));
  watch(folder, { ignored, ignoreInitial: true, ignorePermissionErrors: true }).on('all', (event, path) => {
    // A running server cannot be using a file that is new, and its tools may well be writing some.
    if (event.endsWith('Dir') || (event === 'add' && server && basename(path) !== '.env')) return;
    clearTimeout(timer);
    timer = setTimeout(() => {
      console.log(`${relative(folder, path)} changed. Restarting.`);
      stop('restart');
    }, SETTLE);
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop('exit'));
  start();
}
