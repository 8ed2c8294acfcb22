import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const children = [];
process.on('exit', () => children.forEach((child) => child.kill()));

/** Starts a script beside this file, and gives ways to write and read a line of JSON. */
function start(python, script, ...args) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  const child = spawn(python, ['-u', '-Wignore', path, ...args], { stdio: ['pipe', 'pipe', 'inherit'] });
  children.push(child);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    write: (value) => child.stdin.write(`${JSON.stringify(value)}\n`),
    read: async () => JSON.parse((await lines.next()).value),
  };
}

const client =
  (...command) =>
  ({ url, headers }) => {
    const { write, read } = start(...command, url, JSON.stringify(headers));
    return (text, file) => {
      write({ text, file });
      return read();
    };
  };

/** What an interpreter adds to the frameworks' `CLIENTS`, `SERVERS` and `AGENTS`. */
export const pythonPrograms = (python) => ({
  clients: { 'Python SDK': client(python, 'client.py'), 'Python ADK': client(python, 'adk.py', 'client') },
  servers: {
    'Python SDK': () => start(python, 'server.py').read(),
    'Python ADK': () => start(python, 'adk.py', 'server').read(),
  },
  agents: {
    'Python ADK': ({ url, headers }, _model, prompt) =>
      start(python, 'adk.py', 'mcp', url, JSON.stringify(headers), prompt).read(),
  },
});
