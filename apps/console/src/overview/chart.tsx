import { useState, type KeyboardEvent, type PointerEvent, type ReactNode } from 'react';
import { Card } from '../components/containers.js';
import { duration, timeOfDay } from '../data/format.js';
import type { Overview, Tone } from '../data/types.js';

interface Props {
  title: string;

  tone: Tone;
  points: Overview['points'];
  metric: Exclude<keyof Overview['points'][number], 'at'>;
  /** The figure to show, in place of the last sample's. */
  current?: number;
  format: (value: number) => string;
  /** A line under the figure. */
  children: ReactNode;
}

export function Chart({ title, tone, points, metric, current, format, children }: Props) {
  const samples = points.map((point) => ({ at: point.at, value: point[metric] }));
  const { line, area, peak, span, xOf } = plot(samples);
  const [pickedAt, pick] = useState<number>();
  const picked = samples.find(({ at }) => at === pickedAt);
  const value = picked ? picked.value : (current ?? samples.at(-1)?.value);

  function point({ clientX, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    pick(samples.find(({ at }) => xOf(at) >= ((clientX - left) / width) * 100)?.at);
  }

  function step({ key }: KeyboardEvent) {
    const index = picked ? samples.indexOf(picked) : samples.length;
    if (key === 'ArrowLeft') pick(samples[Math.max(0, index - 1)]?.at);
    if (key === 'ArrowRight') pick(samples[index + 1]?.at);
  }

  return (
    <Card title={title}>
      <div className={`chart ${tone}`}>
        <strong>{value === undefined ? '–' : format(value)}</strong>
        <p className="muted small">{picked ? `At ${timeOfDay(picked.at)}` : children}</p>
        <svg
          viewBox="0 0 100 100"
          preserveAspectRatio="none"
          role="img"
          aria-label={`${title} over ${duration(span)}, at most ${format(peak)}`}
          tabIndex={0}
          onPointerMove={point}
          onPointerLeave={() => pick(undefined)}
          onKeyDown={step}
          onBlur={() => pick(undefined)}
        >
          <path className="grid" d="M0 0H100M0 50H100M0 100H100" />
          <path className="area" d={area} />
          <path className="line" d={line} />
          {picked && <path className="cursor" d={`M${xOf(picked.at)} 0V100`} />}
        </svg>
        <p className="axis muted small">
          <span>{samples.length > 0 ? `Last ${duration(span)}` : 'Measuring…'}</span>
          {peak > 0 && <span>Peak {format(peak)}</span>}
        </p>
      </div>
    </Card>
  );
}

interface Sample {
  readonly at: number;
  readonly value?: number;
}

/** The chart spans at least this, so that a new process's first two samples do not fill it. */
const MIN_SPAN_MS = 60_000;

/** Lays samples out in a square of 100, newest at the right. A sample with no value breaks the line. */
function plot(samples: readonly Sample[]) {
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(MIN_SPAN_MS, end - (samples[0]?.at ?? 0));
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
    // A stroke of no length still has its round ends, so a single sample shows as a dot.
    const stroke = `M${run.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}h0`;
    line += stroke;
    area += `${stroke}V100H${run[0].x.toFixed(2)}z`;
  }
  return { line, area, peak, span, xOf };
}
