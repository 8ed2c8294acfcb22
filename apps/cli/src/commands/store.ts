import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Command } from 'commander';
import { clearStatus, showStatus } from '../call/status-line.js';
import { command, examplesOf } from '../command.js';
import { CommandError } from '../exit.js';
import { printJson, printLines } from '../terminal.js';

interface Options {
  readonly allowVolatile?: boolean;
  readonly json?: boolean;
}

const examples = [
  'tercet store copy .tercet/state.db postgres://tercet@db/app',
  'tercet store copy "$OLD_STORE" "$NEW_STORE" --json',
];

/** Without a terminal, progress is a line after this many records. */
const RECORDS_PER_LINE = 50_000;

function progressPrinter() {
  let printed = '';
  return (stage: string, done: number, total: number) => {
    showStatus({ state: 'running', progress: { done, total, message: stage } });
    const milestone = `${stage} ${Math.floor(done / RECORDS_PER_LINE)}`;
    if (process.stderr.isTTY || milestone === printed) return;
    printed = milestone;
    printLines(`${stage}: ${done} of ${total} records`, process.stderr);
  };
}

const copy = command(
  'copy',
  'Copy all that a store holds into an empty one, and verify it. Stop every process first.',
  examples,
)
  .argument('<from>', 'a file, or the URL of a PostgreSQL or Redis server')
  .argument('<to>', 'the same')
  .option('--allow-volatile', 'accept a target that may lose data, as tasks.allowVolatileStore does')
  .option('--json', 'print JSON')
  .action(async (from: string, to: string, { allowVolatile, json }: Options) => {
    const [{ copyStore, isStoreUrl }, { openLog }, { messageOf, TercetError }] = await Promise.all([
      import('#store'),
      import('#telemetry'),
      import('#core'),
    ]);
    if (!isStoreUrl(from) && !existsSync(from)) throw new CommandError(`${from} does not exist.`);
    const log = await openLog({ level: 'warn', format: 'pretty' }, 'stderr');
    const at = (location: string) => ({ location: isStoreUrl(location) ? location : resolve(location), log });

    const copied = await copyStore(
      { ...at(from), allowVolatile: true },
      { ...at(to), allowVolatile },
      progressPrinter(),
    )
      .catch((error: unknown) => {
        if (!(error instanceof TercetError)) throw error;
        throw new CommandError(`A store failed, so run this again once it works: ${messageOf(error.cause)}`);
      })
      .finally(clearStatus);
    const aboutSource = copied.isSourceUnmarked
      ? 'The source takes no writes, so it could not be closed. Start no process on it: its unfinished tasks would run twice.'
      : 'No process will start on the source again.';
    if (json) printJson(copied);
    else
      printLines(
        `Copied and verified. Records: ${copied.records}. Counters: ${copied.counters}. Queued jobs: ${copied.jobs}.\n` +
          `Now set "store" to the target. ${aboutSource}`,
      );
  });

export default new Command('store')
  .description('Move to another store.')
  .addHelpText('after', examplesOf(examples))
  .addCommand(copy);
