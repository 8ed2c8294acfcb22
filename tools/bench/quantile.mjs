export function quantile(numbers, share) {
  const sorted = Float64Array.from(numbers).sort();
  const place = (sorted.length - 1) * share;
  return (sorted[Math.floor(place)] + sorted[Math.ceil(place)]) / 2;
}

export const median = (numbers) => quantile(numbers, 0.5);
