import type { AuditRecord } from '#telemetry';
import { command } from '../command.js';
import { Connection, withConnection, type ConnectionOptions } from '../connection.js';
import { printJson, printLines, printTable } from '../terminal.js';

const FILTERS = {
  since: ['<time>', 'from this time or date, or from this long ago, such as 2h'],
  until: ['<time>', 'before this time or date, or before this long ago'],
  caller: ['<id>', 'only of this caller, such as key:support-bot'],
  tenant: ['<name>', 'only of this tenant'],
  tool: ['<name>', 'only of this tool'],
  outcome: ['<outcome>', 'only with this outcome, such as ok, denied or approved'],
  request: ['<id>', 'only of this request'],
  task: ['<id>', 'only of this task'],
  limit: ['<count>', 'up to 100 (default: 50)'],
  cursor: ['<cursor>', 'carry on from an earlier search'],
} as const;

type Options = ConnectionOptions & { readonly json?: boolean } & Partial<
    Record<keyof typeof FILTERS, string>
  >;

const COLUMNS: Record<string, (record: AuditRecord) => string | undefined> = {
  TIME: ({ time }) => new Date(time).toISOString(),
  EVENT: ({ event }) => event,
  OUTCOME: ({ outcome, dropped }) => (dropped ? `${outcome} (${dropped})` : outcome),
  TOOL: ({ tool, requested }) => tool ?? requested,
  CALLER: ({ caller }) => caller,
  'ON BEHALF OF': ({ onBehalfOf }) => onBehalfOf,
  TENANT: ({ tenant }) => tenant,
  SUBJECT: ({ subject }) => subject,
  REQUEST: ({ requestId }) => requestId,
  TASK: ({ taskId }) => taskId,
};

function printRecords(records: readonly AuditRecord[]): void {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => records.some(cell));
  printTable(
    records.map((record) => columns.map(([, cell]) => cell(record) ?? '')),
    columns.map(([heading]) => heading),
  );
}

const audit = withConnection(
  command('audit', 'Search the audit trail of all replicas, latest first.', [
    'tercet audit --caller key:support-bot --since 2h',
    'tercet audit --outcome denied --since 2026-03-01 --json',
  ]),
  'the admin listener',
);
for (const [name, [value, description]] of Object.entries(FILTERS))
  audit.option(`--${name} ${value}`, description);

export default audit.option('--json', 'print JSON').action(async (options: Options) => {
  const query = new URLSearchParams();
  for (const name of Object.keys(FILTERS) as (keyof typeof FILTERS)[])
    if (options[name]) query.set(name, options[name]);
  const connection = await Connection.to('admin', options);
  const page = await connection.json<{ records: AuditRecord[]; next_cursor?: string }>(
    `/api/audit?${query.toString()}`,
  );
  if (options.json) printJson(page);
  else if (page.records.length > 0) printRecords(page.records);
  else printLines('No records.');
  if (page.next_cursor && !options.json) printLines(`\nFor more, add --cursor ${page.next_cursor}`);
});
