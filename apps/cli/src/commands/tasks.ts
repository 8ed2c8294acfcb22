import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { Command } from 'commander';
import type { PresentedDetails, PresentedTask } from '#admin';
import type { Exception } from '#tasks';
import type { AssignOptions } from '../assign-tasks.js';
import { command, examplesOf, repeatable } from '../command.js';
import { Connection, withConnection, type ConnectionOptions } from '../connection.js';
import { CommandError, EXIT_NEGATIVE, exitAfterOutput } from '../exit.js';
import { withApp } from '../inspection.js';
import { printError, printJson, printLines, printTable } from '../terminal.js';

interface Options extends ConnectionOptions {
  readonly json?: boolean;
}

/** An entry of a task's log, or an event of its stream, as the operator API gives it. */
type Entry = { readonly at: string; readonly type: string; readonly exception?: Exception } & Record<
  string,
  unknown
>;

const tasks = new Command('tasks')
  .description("Look at and act on callers' tasks, through the operator API.")
  .addHelpText('after', examplesOf(['tercet tasks list --state failed', 'tercet tasks retry --help']));

function subcommand(name: string, description: string, example: string): Command {
  const made = withConnection(
    command(name, description, [`tercet tasks ${name} ${example}`]),
    'the admin listener',
  );
  tasks.addCommand(made.option('--json', 'print JSON'));
  return made;
}

const ID = '6f1c0e52-8a47-4d0b-9d35-2f4b7a1c9e10';
const pathOf = (id: string) => `/api/tasks/${encodeURIComponent(id)}`;
const admin = (options: Options) => Connection.to('admin', options);

/** Posts an action on a task, and says what became of it. */
async function act(options: Options, path: string, body: object): Promise<void> {
  const task = await (await admin(options)).json<Pick<PresentedTask, 'task_id' | 'state'>>(path, body);
  if (options.json) printJson(task);
  else printLines(`${task.task_id} is ${task.state}.`);
}

function printTasks(tasks: readonly PresentedTask[]): void {
  const hasTenants = tasks.some(({ tenant }) => tenant !== undefined);
  const rows = tasks.map(
    ({ task_id, state, waiting, error, undo_of, tool, tenant = '', caller, on_behalf_of, changed_at }) => {
      const detail = state === 'failed' ? error?.code : waiting && `waiting: ${waiting.for}`;
      const shownState = detail ? `${state} (${detail})` : state;
      return [
        task_id,
        shownState,
        undo_of ? `${tool} (undo)` : tool,
        ...(hasTenants ? [tenant] : []),
        on_behalf_of ? `${caller} for ${on_behalf_of}` : caller,
        changed_at,
      ];
    },
  );
  printTable(rows, ['TASK', 'STATE', 'TOOL', ...(hasTenants ? ['TENANT'] : []), 'CALLER', 'SINCE']);
}

function describeEntry({ at, type, state, ...details }: Entry, encode: (value: unknown) => string): string[] {
  const shown = Object.entries(details).map(([name, value]) => `${name}=${encode(value)}`);
  return [at, typeof state === 'string' ? state : type, shown.join(' ')];
}

function printDetails(task: PresentedDetails & { log: Entry[] }, encode: (value: unknown) => string): void {
  const { undo, children, approvers, files, log } = task;
  printTasks([task, ...(undo ? [undo] : []), ...children]);
  const { waiting } = undo ?? task;
  if (waiting?.message) printLines(`\n${waiting.message}`);
  for (const anyOf of approvers ?? []) printLines(`\nIt waits for approval by ${anyOf.join(' or ')}.`);
  printLines('');
  printTable(
    log.map(({ exception, ...entry }) =>
      describeEntry({ ...entry, ...(exception && { threw: exception.message }) }, encode),
    ),
  );
  for (const { at, exception } of log) {
    // Indented, so that a caller's text in it cannot pass for a line of the log.
    if (exception?.stack) printLines(`\nThrown at ${at}:\n${exception.stack.replace(/^/gm, '  ')}`);
  }
  if (files.length === 0) return;
  printLines('');
  printTable(
    files.map(({ name = '', size, url = '' }) => [name, String(size), url]),
    ['FILE', 'BYTES', 'LINK'],
  );
}

const FILTERS = ['id', 'state', 'tool', 'tenant', 'caller', 'limit', 'cursor'] as const;

subcommand('list', 'List tasks, latest change first.', '--state failed,rejected --tool refund')
  .option('--id <start>', 'only those whose id starts with these 8 or more characters')
  .option('--state <states>', 'only these, separated by commas')
  .option('--tool <name>', 'only those of this tool')
  .option('--tenant <name>', 'only those of this tenant, for staff')
  .option('--caller <id>', 'only those of this caller, such as key:support-bot')
  .option('--limit <count>', 'up to 100 (default: 50)')
  .option('--cursor <cursor>', 'carry on from an earlier listing')
  .action(async (options: Options & Partial<Record<(typeof FILTERS)[number], string>>) => {
    const query = new URLSearchParams();
    for (const name of FILTERS) if (options[name]) query.set(name, options[name]);
    const connection = await admin(options);
    const page = await connection.json<{ tasks: PresentedTask[]; next_cursor?: string }>(
      `/api/tasks?${query.toString()}`,
    );
    if (options.json) printJson(page);
    else if (page.tasks.length > 0) printTasks(page.tasks);
    else printLines('No tasks.');
    if (page.next_cursor && !options.json) printLines(`\nFor more, add --cursor ${page.next_cursor}`);
  });

subcommand('show', 'Show a task with its input, steps, errors and result.', ID)
  .argument('<id>')
  .action(async (id: string, options: Options) => {
    const task = await (await admin(options)).json<PresentedDetails & { log: Entry[] }>(pathOf(id));
    const { encodeJson } = await import('#core');
    if (options.json) printLines(encodeJson(task, 2));
    else printDetails(task, encodeJson);
  });

subcommand('watch', "Print a task's events as they come. Exits with 2 if it ends without a result.", ID)
  .argument('<id>')
  .action(async (id: string, options: Options) => {
    const { body } = await (await admin(options)).request(`${pathOf(id)}/events`);
    const { decodeJson, encodeJson } = await import('#core');
    let last: Entry | undefined;
    for await (const line of createInterface(Readable.from(body ?? []))) {
      if (!line.startsWith('data: ')) continue;
      last = decodeJson(line.slice('data: '.length)) as Entry;
      if (options.json) printLines(encodeJson(last));
      else printTable([describeEntry(last, encodeJson)]);
    }
    if (last?.state === 'completed') return;
    if (!last?.error) throw new CommandError('The server stopped before the task ended.');
    printError('The task did not complete.');
    process.exitCode = EXIT_NEGATIVE;
  });

subcommand('cancel', 'Cancel a task that has not finished.', ID)
  .argument('<id>')
  .action((id: string, options: Options) => act(options, `${pathOf(id)}/cancel`, {}));

subcommand(
  'retry',
  'Run a failed task again, as a new task that keeps its finished steps, or let an undo go on.',
  `${ID} --force`,
)
  .argument('<id>')
  .option('--force', 'even if its outcome is unknown, so that an effect may happen twice', false)
  .action((id: string, options: Options & { force: boolean }) =>
    act(options, `${pathOf(id)}/retry`, { force: options.force }),
  );

for (const [decision, description] of [
  ['approve', 'Approve a held call. The key must be an approver of its rule.'],
  ['reject', 'Reject a held call. The key must be an approver of its rule.'],
] as const) {
  subcommand(decision, description, `${ID} --key "$APPROVER_KEY"`)
    .argument('<id>')
    .option('--reason <text>', 'told to the caller with a rejection')
    .action((id: string, options: Options & { reason?: string }) =>
      act(options, `/approvals/${encodeURIComponent(id)}`, { decision, reason: options.reason }),
    );
}

tasks.addCommand(
  withApp(
    command(
      'assign',
      'Give the tasks from before tenants to a tenant. It opens the store, which no process may be using.',
      ['tercet tasks assign acme', 'tercet tasks assign globex --caller jwt:corp/ada'],
    ),
  )
    .argument('<tenant>', 'for each caller whose tenant the configuration does not decide')
    .option('--caller <id>', "only this caller's tasks; may be repeated", repeatable)
    .option('--json', 'print JSON')
    .action(async (tenant: string, options: AssignOptions) => {
      await (await import('../assign-tasks.js')).assignTasks(tenant, options);
      exitAfterOutput(0);
    }),
);

export default tasks;
