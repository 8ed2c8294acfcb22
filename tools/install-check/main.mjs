/** Installs Tercet outside the checkout, in each way that users can, and uses it as they would. */
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Argument, program } from 'commander';
import { copyCheckout, ROOT } from '../checkout.mjs';
import { serveAndCall } from './serve.mjs';

const FIXTURES = fileURLToPath(new URL('fixtures', import.meta.url));
const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio: 'inherit' });
const output = (cwd, command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8' });

/** Each makes, in an empty folder, something for `npm install` to install. */
const sources = {
  pack(folder) {
    // It is built already, and other checks may be running that build. The other route runs `prepare`.
    const printed = output(ROOT, 'npm', 'pack', '--ignore-scripts', '--silent', '--pack-destination', folder);
    return join(folder, printed.trim().split('\n').at(-1));
  },

  // A repository of the files as they are now, since the checkout's own would leave out uncommitted changes.
  git(folder) {
    copyCheckout(folder);
    const identity = [
      '-c',
      'user.name=check',
      '-c',
      'user.email=check@localhost',
      '-c',
      'commit.gpgsign=false',
    ];
    run(folder, 'git', 'init', '--quiet');
    run(folder, 'git', 'add', '--all');
    run(folder, 'git', ...identity, 'commit', '--quiet', '--message', 'Snapshot');
    return `git+${pathToFileURL(folder)}`;
  },
};

function install(project, source) {
  cpSync(FIXTURES, project, { recursive: true });
  writeFileSync(join(project, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  const nodeTypes = `@types/node@${devDependencies['@types/node']}`;
  run(
    project,
    'npm',
    'install',
    '--no-audit',
    '--no-fund',
    '--prefer-offline',
    '--loglevel=error',
    source,
    nodeTypes,
  );
}

function typeCheck(project, compiler) {
  const tsc = join(ROOT, 'node_modules', compiler, 'bin/tsc');
  const options = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  const decorators = ['--experimentalDecorators', '--emitDecoratorMetadata'];
  const files = readdirSync(project).filter((file) => file.endsWith('.ts'));
  run(project, process.execPath, tsc, ...options, ...decorators, ...files);
}

const tercet = (project, ...args) => run(project, join(project, 'node_modules/.bin/tercet'), ...args);

program
  .name('npm run check:install --')
  .addArgument(new Argument('[source...]', 'by default, all').choices(Object.keys(sources)))
  .parse();

for (const name of program.args.length > 0 ? program.args : Object.keys(sources)) {
  const folder = mkdtempSync(join(tmpdir(), 'tercet-install-'));
  const [source, project] = [join(folder, 'source'), join(folder, 'project')];
  try {
    console.log(`Installing from ${name}.`);
    mkdirSync(source);
    install(project, sources[name](source));
    tercet(project, 'generate', 'shell', 'chat');
    tercet(project, 'generate', 'toolset', 'orders');
    // Both routes install the same files, so they share out what takes a while.
    typeCheck(project, name === 'pack' ? 'ts7' : 'typescript');
    if (name === 'pack') tercet(project, 'test');
    await serveAndCall(project);
    console.log(`Installed from ${name}: its own and generated files type-check, and the tool answers.`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
