import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** Starts a script beside this file, and gives ways to write and read a line of JSON. */
function start(python, script, ...args) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  const child = spawn(python, ['-u', path, ...args], { stdio: ['pipe', 'pipe', 'inherit'] });
  process.on('exit', () => child.kill());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    write: (value) => child.stdin.write(`${JSON.stringify(value)}\n`),
    read: async () => JSON.parse((await lines.next()).value),
  };
}

export const pythonClient =
  (python) =>
  ({ url, headers }) => {
    const { write, read } = start(python, 'client.py', url, JSON.stringify(headers));
    return (text, file) => {
      write({ text, file });
      return read();
    };
  };

export const pythonServer = (python) => () => start(python, 'server.py').read();
