#!/usr/bin/env node
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { examplesOf } from './command.js';
import { cacheCompiledCode } from './compile-cache.js';
import { exitOnClosedPipe, fail } from './exit.js';

cacheCompiledCode();

const { version, description } = createRequire(import.meta.url)('tercet/package.json') as Record<
  string,
  string
>;
const program = new Command('tercet')
  .description(description ?? '')
  .version(version ?? '')
  .addHelpText(
    'after',
    examplesOf(['tercet init', 'tercet dev', 'tercet call records_find id=1', 'tercet call --help']),
  );

// Each file in commands/ is one command. They import the product only when they run, which keeps help quick.
const folder = new URL('commands/', import.meta.url);
const all = readdirSync(folder).filter((file) => file.endsWith('.js'));
const named = all.find((file) => file === `${process.argv[2] ?? ''}.js`);
const files = named ? [named] : all;
const modules = files.map((file) => import(new URL(file, folder).href) as Promise<{ default: Command }>);
for (const { default: command } of await Promise.all(modules)) program.addCommand(command);

// A server has work to finish first, whoever reads its output.
if (!['serve', 'dev', 'stdio'].includes(process.argv[2] ?? '')) process.stdout.on('error', exitOnClosedPipe);

await program.parseAsync().catch(fail);
