import { useState, type KeyboardEvent, type PointerEvent, type ReactNode } from 'react';
import type { Overview, Tone } from '../data/answers.js';
import { clock, duration } from '../data/format.js';
import { Card } from '../parts/card.js';
import { plot } from './plot.js';

interface Props {
  title: string;
  scope: string;
  tone: Tone;
  points: Overview['points'];
  of: Exclude<keyof Overview['points'][number], 'at'>;
  /** The figure as it is now, where that is known between samples. */
  current?: number;
  format: (value: number) => string;
  /** A line under the figure. */
  children: ReactNode;
}

export function Chart({ title, scope, tone, points, of, current, format, children }: Props) {
  const samples = points.map((point) => ({ at: point.at, value: point[of] }));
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
    <Card title={title} aside={scope}>
      <div className={`chart ${tone}`}>
        <strong>{value === undefined ? '–' : format(value)}</strong>
        <p className="muted small clip">{picked ? `At ${clock(picked.at)}` : children}</p>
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
