import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterEach, expect } from '@jest/globals';
import { argsOf, ROOT, useProcesses } from './processes.js';
import { until } from './waiting.js';

/*
 * Follows a page of docs/guides as its reader would, in one Bash, in a copy of an example.
 *
 * - In a `console` block, a line that starts with `$ ` is run, and must print the lines below it, give or take white space.
 * - In that output `…` stands for any text, and `<name>` for one word, which it keeps standing for in later commands and output.
 * - A command that ends in `&` keeps running. The next one waits until it has printed the lines shown, in any order.
 * - A block with `title="path"` must be part of that file of the example. Other blocks are not run.
 * - Ports from 3000 to 9999 after `localhost` or `127.0.0.1` are replaced with others, in the page and in the files.
 *   A default port is not, so the example must write each one out.
 */

const BLOCK = /^```(\w+)(?: title="(.+)")?\n([^]*?)^```/gm;
const STEP = /^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm;
const PORT = /(?<=(?:localhost|127\.0\.0\.1):)[3-9]\d{3}\b/g;

const squeeze = (text) => text.replace(/\s+/g, ' ').trim();

function patternOf(shown) {
  return squeeze(shown)
    .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
    .replace(/ ?… ?/g, '.*?')
    .replace(/<(\w+)>/g, '(?<$1>[\\w.:-]+)');
}

/** Gives a way to open a guide. Whatever it starts is killed after the test. */
export function useGuides() {
  const shells = [];
  afterEach(() => shells.splice(0).forEach(({ pid }) => process.kill(-pid, 'SIGKILL')));
  const { project } = useProcesses();

  /** @param options.askAgain Matches commands that only read, and that a reader would repeat until the answer is there. */
  return (name, example, env = {}, { askAgain = undefined } = {}) => {
    const cli = [process.execPath, ...argsOf('cli')].map((word) => JSON.stringify(word)).join(' ');
    const root = project({ 'bin/tercet': `#!/bin/sh\nexec ${cli} "$@"\n` });
    chmodSync(join(root, 'bin/tercet'), 0o755);
    const cwd = copyExample(example, root);
    const page = withOtherPorts(readFileSync(join(ROOT, 'docs/guides', name), 'utf8'), cwd);

    const steps = [];
    for (const [, language, path, text] of page.matchAll(BLOCK)) {
      if (path) expect(readFileSync(join(cwd, path), 'utf8')).toContain(text);
      if (language === 'console') steps.push(...text.matchAll(STEP));
    }
    expect(steps).not.toEqual([]);

    // In a process group of its own, so that its jobs can be killed with it.
    const shell = spawn('bash', {
      cwd,
      detached: true,
      env: { ...process.env, ...env, NO_COLOR: '1', PATH: `${root}/bin:${process.env.PATH}` },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    shells.push(shell);
    const lines = createInterface(shell.stdout);
    const outputs = [];
    const words = {};

    async function run([, ...step]) {
      const [command, shown] = step.map((text) =>
        text.replace(/<(\w+)>/g, (whole, word) => words[word] ?? whole),
      );
      const file = join(root, `output ${outputs.length}`);
      const output = () => readFileSync(file, 'utf8');
      outputs.push(output);
      const send = () => {
        shell.stdin.write(`{ ${command}\n} > '${file}' 2>&1 < /dev/null; echo\n`);
        return once(lines, 'line');
      };
      await send();

      const match = (pattern) => RegExp(pattern).exec(squeeze(output()));
      const matchAll = () => match(`^${patternOf(shown)}$`);
      const found = command.endsWith('&')
        ? await until(() => shown.split('\n').map(patternOf).every(match)).catch(() => false)
        : (matchAll() ??
          (askAgain?.test(command) && (await until(() => send().then(matchAll)).catch(() => false))));
      if (!found) throw new Error(`$ ${command}\n${output()}\nThe guide shows:\n${shown}`);
      Object.assign(words, found.groups);
    }

    return {
      /** All that the commands have printed so far. */
      output: () => outputs.map((output) => output()).join(''),
      /** Runs the next commands, up to the first that has this text, or else to the end of the page. */
      async follow(stopAt = undefined) {
        while (steps.length > 0 && !(stopAt && steps[0][1].includes(stopAt))) await run(steps.shift());
        if (stopAt) expect(steps).not.toEqual([]);
      },
    };
  };
}

function copyExample(example, root) {
  const cwd = join(root, 'examples', example);
  const filter = (path) => !['.tercet', '.env', 'e2e'].includes(basename(path));
  cpSync(join(ROOT, 'examples', example), cwd, { recursive: true, filter });
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  mkdirSync(join(root, 'examples/node_modules'));
  symlinkSync(ROOT, join(root, 'examples/node_modules/tercet'));
  return cwd;
}

/** Rewrites the folder's files, and gives the page. */
function withOtherPorts(page, folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => ({ path, text: readFileSync(path, 'utf8') }));
  const ports = [...new Set([page, ...files.map(({ text }) => text)].join('\n').match(PORT))];
  // Below those that the system hands out, one of which another test could get while a server here is down.
  const first = randomInt(11_000, 32_000);
  const rewrite = (text) =>
    text.replace(/(?<!\d)\d{4}(?!\d)/g, (port) =>
      ports.includes(port) ? first + ports.indexOf(port) : port,
    );
  for (const { path, text } of files) writeFileSync(path, rewrite(text));
  return rewrite(page);
}
