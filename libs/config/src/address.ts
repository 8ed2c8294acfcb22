import { z } from 'zod';

const ADDRESS = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]+)):)?(\d{1,5})$/i;
const error = 'expected host:port, such as 127.0.0.1:8080 or 0.0.0.0:8080';

/** A port alone means loopback, so that nothing is opened to the network by leaving something out. */
export const address = z
  .union([z.string(), z.int()], { error })
  .transform((given) => ADDRESS.exec(String(given)))
  .refine((match) => match !== null && Number(match[3]) <= 65_535, { error })
  .transform((match) => ({ host: match?.[1] ?? match?.[2] ?? '127.0.0.1', port: Number(match?.[3]) }));

export type Address = z.output<typeof address>;

/** Where a client on this machine reaches a listener. */
export function localUrl({ host, port }: Address): string {
  const reachable = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}
