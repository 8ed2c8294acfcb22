/** A histogram of one series. prom-client's own checks and hashes its labels at each observation. */
export class Durations {
  totalMs = 0;
  /** One for each bound, and one for what is above them all. */
  private readonly counts: number[];

  /** @param bounds In seconds, rising. */
  constructor(private readonly bounds: readonly number[]) {
    this.counts = [...bounds, Infinity].map(() => 0);
  }

  add(ms: number): void {
    let bucket = 0;
    while (ms / 1000 > (this.bounds[bucket] ?? Infinity)) bucket++;
    this.counts[bucket] = (this.counts[bucket] ?? 0) + 1;
    this.totalMs += ms;
  }

  /** The samples of a Prometheus histogram, as prom-client's registry reads them. */
  samples(name: string, labels: object) {
    let count = 0;
    const buckets = this.counts.map((own, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { le: this.bounds[bucket] ?? '+Inf', ...labels },
      value: (count += own),
    }));
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  }
}
