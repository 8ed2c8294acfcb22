import { hash } from 'node:crypto';

const LONGEST = 64;
const DIGEST = 6;

/**
 * `<upstream>_<tool>`. A name that has to be altered to be valid gets a digest of the original, so that it depends on
 * nothing else that is mounted, and a whitelist's entry never comes to mean another tool.
 * @param distinction Forces the digest, of this text, on a name that is not enough to tell a thing by.
 */
export function mountedName(upstream: string, name: string, distinction?: string): string {
  const plain = `${upstream}_${name}`;
  if (distinction === undefined && plain.length <= LONGEST && /^[\w-]+$/.test(name)) return plain;
  return `${plain.replace(/[^\w-]+/g, '_').slice(0, LONGEST - DIGEST - 1)}_${digestOf(distinction ?? name)}`;
}

export function digestOf(text: string): string {
  return hash('sha256', text).slice(0, DIGEST);
}

/** Whether a name, or a pattern with `*`, could stand for a tool of this upstream. */
export function couldBeUnder(upstream: string, pattern: string): boolean {
  const [head = '', rest] = pattern.split('*');
  return head.startsWith(`${upstream}_`) || (rest !== undefined && `${upstream}_`.startsWith(head));
}
