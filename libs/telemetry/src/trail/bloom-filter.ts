/* A Bloom filter over strings, as base64. The hash and the probes are part of the stored format. */

/** With these, about one string in 270 that was not added passes. */
const BITS_PER_STRING = 12;
const PROBES = 6;

/** FNV-1a, with MurmurHash3's finalizer to spread strings that differ only in their last character. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return finalize(hash);
}

/** One hash for three, in this order. */
export function combine(first: number, second: number, third: number): number {
  return finalize(finalize(finalize(first) + second) + third);
}

function finalize(hash: number): number {
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  // 30 bits, so that V8 keeps it as a small integer.
  return (hash ^ (hash >>> 16)) >>> 2;
}

function bitOf(hash: number, probe: number, bytes: number): number {
  return (hash + probe * ((hash >>> 15) | 1)) % (bytes * 8);
}

export function filterOf(hashes: readonly number[]): string {
  const filter = Buffer.alloc(Math.max(16, Math.ceil((hashes.length * BITS_PER_STRING) / 8)));
  for (const hash of hashes) {
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe, filter.length);
      filter[bit >> 3] = (filter[bit >> 3] ?? 0) | (1 << (bit & 7));
    }
  }
  return filter.toString('base64');
}

/** False only if one of the hashes is certainly not in the filter. */
export function mayHoldAll(encoded: string, hashes: readonly number[]): boolean {
  const filter = Buffer.from(encoded, 'base64');
  return hashes.every((hash) => {
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe, filter.length);
      if (!((filter[bit >> 3] ?? 0) & (1 << (bit & 7)))) return false;
    }
    return true;
  });
}
