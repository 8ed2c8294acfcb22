/** A thin bar. Without a `max` it says only that something is under way. */
export function Meter({ label, value, max }: { label: string; value: number; max?: number }) {
  return <progress aria-label={label} value={max ? value : undefined} max={max} />;
}
