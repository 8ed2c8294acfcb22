import { execFile, execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const FOLDER = fileURLToPath(new URL('suite', import.meta.url));
const MODULES = join(FOLDER, 'node_modules');

/** Node itself, as the packages behind `npm install node` have it. These need no install script. */
const NODE_VERSION = '24.24.0';
const NODE_PACKAGE = `node-${process.platform === 'darwin' && process.arch === 'arm64' ? 'bin-' : ''}${process.platform}-${process.arch}`;
const NODE =
  parseInt(process.versions.node) >= 22 ? process.execPath : join(MODULES, NODE_PACKAGE, 'bin/node');

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs the official tools, and a Node that they run on, unless that has been done. */
export function installSuite() {
  const isCurrent =
    changedAt(join(MODULES, '.package-lock.json')) >= changedAt(join(FOLDER, 'package-lock.json'));
  if (isCurrent && changedAt(NODE)) return;
  console.log('Installing the conformance suite and the Inspector.');
  const node = NODE === process.execPath ? [] : [`${NODE_PACKAGE}@${NODE_VERSION}`];
  const flags = ['--no-save', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['install', ...flags, ...node], { cwd: FOLDER, stdio: 'inherit' });
}

export const folderOf = (tool) => join(MODULES, '@modelcontextprotocol', tool);

/** Runs `conformance` or `inspector` to its end. */
export function runOfficial(tool, args, options) {
  const folder = folderOf(tool);
  const { bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const command = [join(folder, Object.values(bin)[0]), ...args];
  return new Promise((resolve) => {
    execFile(NODE, command, { timeout: 300_000, maxBuffer: 2 ** 26, ...options }, (error, stdout, stderr) =>
      resolve({ passed: !error, stdout, output: stdout + stderr }),
    );
  });
}
