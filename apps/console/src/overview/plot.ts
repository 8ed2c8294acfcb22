export interface Sample {
  readonly at: number;
  readonly value?: number;
}

/** A young process is drawn over a minute, so that its first two samples do not fill the chart. */
const SHORTEST_SPAN = 60_000;

/** Lays samples out in a square of 100, newest at the right. A sample with no value breaks the line. */
export function plot(samples: readonly Sample[]) {
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(SHORTEST_SPAN, end - (samples[0]?.at ?? 0));
  const peak = Math.max(0, ...samples.map(({ value = 0 }) => value));
  const xOf = (at: number) => 100 - ((end - at) / span) * 100;

  const runs: { x: number; y: number }[][] = [[]];
  for (const { at, value } of samples) {
    if (value === undefined) runs.push([]);
    else runs.at(-1)?.push({ x: xOf(at), y: 100 - (value / (peak || 1)) * 100 });
  }
  let [line, area] = ['', ''];
  for (const run of runs) {
    if (!run[0]) continue;
    // A stroke of no length still has its round ends, which is how a lone sample shows.
    const stroke = `M${run.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}h0`;
    line += stroke;
    area += `${stroke}V100H${run[0].x.toFixed(2)}z`;
  }
  return { line, area, peak, span, xOf };
}
