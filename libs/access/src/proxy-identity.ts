import { isUtf8 } from 'node:buffer';
import type { Socket } from 'node:net';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { TercetError } from '#core';
import { addressRange, within } from './addresses.js';
import { hashKey } from './api-keys.js';
import { assertable, believed } from './assertions.js';
import type { Scheme } from './scheme.js';

const header = z
  .string()
  .regex(/^[\w-]+$/, { error: "expected a header's name" })
  .toLowerCase();

export const proxySettings = z
  .strictObject({
    from: z.array(addressRange).min(1).describe('The addresses that the proxy connects from.'),
    secrets: z
      .array(
        z.string().regex(/^[!-~]{16,}$/, { error: 'expected at least 16 ASCII characters, without spaces' }),
      )
      .min(1)
      .describe('The proxy must send one of these. Two are listed while one replaces the other.'),
    headers: z
      .strictObject({
        secret: header.default('x-proxy-secret'),
        user: header.default('x-forwarded-user'),
        // No defaults: a header that the proxy was not told to set would come straight from the client.
        groups: header.optional(),
        scopes: header.optional(),
      })
      .prefault({}),
    ...assertable,
  })
  .optional()
  .describe('An API gateway that authenticates callers itself, and names them in headers.');

export type ProxySettings = NonNullable<z.output<typeof proxySettings>>;

/** Callers that an API gateway names, as `proxy:<user>`. */
export function proxyIdentity(settings: ProxySettings): Scheme {
  const { headers } = settings;
  const isProxyAddress = within(settings.from);
  const digests = new Set(settings.secrets.map(hashKey));
  const proxyConnections = new WeakSet<Socket>();

  function isFromProxy({ socket, headers: given }: FastifyRequest): boolean {
    if (!proxyConnections.has(socket) && !isProxyAddress(socket.remoteAddress)) return false;
    proxyConnections.add(socket);
    const secret = given[headers.secret];
    return typeof secret === 'string' && digests.has(hashKey(secret));
  }

  return {
    identify(request) {
      if (!request.headers[headers.user]) return undefined;
      if (!isFromProxy(request)) {
        throw new TercetError('unauthenticated', 'Identity headers are believed only from the proxy.');
      }
      const caller = {
        id: `proxy:${valueOf(request, headers.user)}`,
        groups: valueOf(request, headers.groups).match(/[^\s,](?:[^,]*[^\s,])?/g) ?? [],
        scopes: valueOf(request, headers.scopes).match(/[^\s,]+/g) ?? [],
      };
      return believed(caller, settings);
    },
  };
}

/** A repeated header is what a proxy sends when it adds its own to the client's, instead of replacing it. */
function valueOf({ raw }: FastifyRequest, name: string | undefined): string {
  if (name === undefined) return '';
  const [value = '', ...repeats] = raw.headersDistinct[name] ?? [];
  const bytes = Buffer.from(value, 'latin1');
  if (repeats.length === 0 && isUtf8(bytes)) return bytes.toString();
  throw new TercetError('unauthenticated', `The header ${name} must be sent once, in UTF-8.`);
}
