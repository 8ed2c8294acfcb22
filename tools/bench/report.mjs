import { availableParallelism, cpus, loadavg, tmpdir, totalmem } from 'node:os';
import { median } from './quantile.mjs';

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

export function describeRun() {
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${figure(totalmem() / 2 ** 30)} GiB`;
  return (
    `${machine}, Node ${process.versions.node}, load average ${figure(loadavg()[0])} at the start. ` +
    `Stores and logs are under ${tmpdir()}. Figures are medians. A row is compared with the one marked †, ` +
    'the fastest peer where there are peers, in each round, and the median of those comparisons is shown. ' +
    'A ratio above 1x is better.'
  );
}

/** The cells of rows that were sampled together. The best baseline is the lowest in the first column. */
function cellsOf(results, { columns, ratios = {}, differences = {} }) {
  const measured = results.filter(({ error }) => !error);
  const medianOf = ({ samples }, key) => median(samples.map((sample) => sample[key]));
  const [first] = Object.keys(columns);
  const [best] = measured
    .filter(({ isBaseline }) => isBaseline)
    .toSorted((a, b) => medianOf(a, first) - medianOf(b, first));

  return measured.map((row) => {
    const compared = (key, compare) =>
      median(row.samples.map((sample, round) => compare(sample[key], best.samples[round][key])));
    const ratio = (key) => `${compared(key, (own, other) => other / own).toFixed(2)}x`;
    const difference = (key) => figure(compared(key, (own, other) => own - other));
    return [
      row === best ? `${row.name} †` : row.name,
      ...Object.keys(columns).map((key) => figure(medianOf(row, key))),
      ...Object.keys(ratios).map((key) => (best ? ratio(key) : '')),
      ...Object.keys(differences).map((key) => (best ? difference(key) : '')),
    ];
  });
}

export function describeScenario({ name, about, measure }, groups, { rounds, duration, seconds }) {
  const titles = [measure.columns, measure.ratios, measure.differences].flatMap((each) =>
    Object.values(each ?? {}),
  );
  const rows = groups.flatMap((results) => cellsOf(results, measure));
  const failures = groups.flat().filter(({ error }) => error);
  const length = measure.defaults.duration ? ` of ${duration} s` : '';
  return [
    `### ${about} (\`${name}\`)`,
    markdown([['Server', ...titles], ...rows]),
    `${rounds} ${rounds === 1 ? 'round' : 'rounds'}${length}. The scenario took ${Math.round(seconds)} s.`,
    ...failures.map(({ name, error }) => `FAILED ${name}: ${error}`),
  ].join('\n\n');
}
