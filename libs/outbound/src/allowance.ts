import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { destinationOf, type Range } from './address.js';

/** One entry of `egress.allow`: a name or a range, on one port or on all. */
export interface Allowance {
  readonly name?: string;
  readonly range?: Range;
  readonly port?: number;
}

const HOST_AND_PORT = /^(?:\[(?<bracketed>[^\]]+)\]|(?<plain>[^:]+))(?::(?<digits>\d+))?$/;
/** The last label starts with a letter, so that a mistyped address is not taken for a name. */
const NAME = /^(?:[\w-]+\.)*[a-z][\w-]*\.?$/i;

export function canonicalName(name: string): string {
  return name.toLowerCase().replace(/\.$/, '');
}

function only(text: string): Range {
  const address = destinationOf(text);
  return [address, address.toByteArray().length * 8];
}

export function parseAllowance(entry: string): Allowance | undefined {
  if (isIP(entry)) return { range: only(entry) };
  // Node's test is the stricter: ipaddr.js alone would read 10.1/16 as 10.0.0.1/16.
  if (isIP(entry.replace(/\/\d+$/, '')) && ipaddr.isValidCIDR(entry))
    return { range: ipaddr.parseCIDR(entry) };

  const { bracketed, plain = '', digits } = HOST_AND_PORT.exec(entry)?.groups ?? {};
  const port = digits === undefined ? undefined : Number(digits);
  if (port !== undefined && (port < 1 || port > 65_535)) return undefined;
  if (isIP(bracketed ?? plain)) return { range: only(bracketed ?? plain), port };
  return NAME.test(plain) ? { name: canonicalName(plain), port } : undefined;
}

const entry = z.string().refine(parseAllowance, {
  error: 'expected a range, an address or a host name, such as 10.1.0.0/16, 127.0.0.1:9000 or hooks.internal',
});

export const egressSettings = z
  .strictObject({
    allow: z
      .array(entry)
      .default([])
      .describe(
        'Private targets that callers may name: ranges, or addresses and host names with an optional port.',
      ),
  })
  .prefault({});

export type EgressSettings = z.output<typeof egressSettings>;
