import { useMemo } from 'react';
import { ProgressBar } from '../components/status.js';
import { useNow } from '../components/text.js';
import { duration } from '../data/format.js';

/** Counts down from what the server last said was left, so that a wrong clock here changes nothing. */
export function Lease({ leaseLeftMs, ttl }: { leaseLeftMs: number; ttl: number }) {
  const endsAt = useMemo(() => performance.now() + leaseLeftMs, [leaseLeftMs]);
  useNow();
  const left = Math.max(0, endsAt - performance.now());
  return (
    <>
      <ProgressBar label="Lease" value={left} max={ttl * 1000} />
      <p className="muted small">
        {left >= 1000 ? `${duration(left)} left of ${duration(ttl * 1000)}` : 'Running out'}
      </p>
    </>
  );
}
