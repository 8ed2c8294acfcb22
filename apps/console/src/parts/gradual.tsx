import { useState, type ReactNode } from 'react';
import { count } from '../data/format.js';

const STEP = 100;

/** Draws a long list a hundred at a time. */
export function Gradual<T>({ all, children }: { all: readonly T[]; children: (shown: T[]) => ReactNode }) {
  const [limit, setLimit] = useState(STEP);
  return (
    <>
      {children(all.slice(0, limit))}
      {all.length > limit && (
        <div className="pager">
          <span className="muted">
            {count(limit)} of {count(all.length)}
          </span>
          <button onClick={() => setLimit(limit + STEP)}>Show more</button>
        </div>
      )}
    </>
  );
}
