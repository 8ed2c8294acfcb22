import { useEffect, useState } from 'react';
import { escapeInvisible, relativeTime } from '../data/format.js';
import { serverTime } from '../data/request.js';

/**
 * A name or id that someone else chose, with its invisible characters escaped.
 * @param clip Keeps it to one line.
 */
export function Identifier({ children, clip }: { children: string; clip?: boolean }) {
  const text = escapeInvisible(children);
  return (
    <bdi className={clip ? 'name clip' : 'name'} title={clip ? text : undefined}>
      {text}
    </bdi>
  );
}

export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}

export function Time({ at }: { at: string | number }) {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {relativeTime(date.getTime(), serverTime(useNow()))}
    </time>
  );
}
