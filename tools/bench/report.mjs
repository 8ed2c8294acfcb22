import { availableParallelism, cpus, loadavg, tmpdir, totalmem } from 'node:os';
import { CONNECTIONS } from './wrk.mjs';

const figure = (number) =>
  number.toLocaleString('en', { maximumFractionDigits: number < 10 ? 2 : number < 100 ? 1 : 0 });

function markdown(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column ? ':' : '-'));
  const pad = (cell, column) => (column ? cell.padStart(widths[column]) : cell.padEnd(widths[column]));
  return rows
    .toSpliced(1, 0, rule)
    .map((row) => `| ${row.map(pad).join(' | ')} |`)
    .join('\n');
}

export function describeRun({ warmup, duration }) {
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${figure(totalmem() / 2 ** 30)} GiB`;
  return (
    `${machine}, Node ${process.versions.node}, load average ${figure(loadavg()[0])} at the start. ` +
    `Stores and logs are under ${tmpdir()}. ` +
    `${CONNECTIONS} connections, ${warmup} s of warm-up, then ${duration} s measured. Figures are medians. ` +
    'A ratio is the best figure of any peer divided by that of the row, so higher is better.'
  );
}

export function describeScenario({ name, about, measure: { columns, compare = {} } }, results) {
  const measured = results.filter(({ medians }) => medians);
  const peers = measured.filter(({ role }) => role === 'peer');
  const ratios = peers.length > 0 ? Object.entries(compare) : [];
  const best = (key) => Math.min(...peers.map(({ medians }) => medians[key]));

  const head = ['Server', ...Object.values(columns), ...ratios.map(([, title]) => `${title} ratio`)];
  const rows = measured.map(({ name, medians }) => [
    name,
    ...Object.keys(columns).map((key) => figure(medians[key])),
    ...ratios.map(([key]) => `${(best(key) / medians[key]).toFixed(2)}x`),
  ]);
  const failures = results.filter(({ error }) => error).map(({ name, error }) => `FAILED ${name}: ${error}`);
  return [`### ${about} (\`${name}\`)`, markdown([head, ...rows]), ...failures].join('\n\n');
}
