import { isIP } from 'node:net';
import type { CanActivate, ExecutionContext } from '@nestjs/common';
import { quote, TercetError } from '#core';
import { requestOf } from './request.js';

export interface KnownNames {
  /** Host names that this listener answers to, besides localhost and addresses; `*` for any. */
  readonly hosts: readonly string[];
  /** Origins whose pages may call it, besides its own. */
  readonly origins: readonly string[];
  /** Its own origin, where a proxy gives it another than its Host header says. */
  readonly own?: string;
}

/**
 * Keeps web pages out. Origin stops a foreign page's requests; Host stops one whose own name was re-pointed here.
 * https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#security-warning
 */
export class OriginGuard implements CanActivate {
  private readonly hosts: ReadonlySet<string>;
  private lastGoodHost?: string;

  constructor(private readonly known: KnownNames) {
    this.hosts = new Set(['localhost', ...known.hosts.map((host) => host.toLowerCase())]);
  }

  canActivate(context: ExecutionContext): true {
    const request = requestOf(context);
    const { host = '', origin } = request.headers;
    if (origin === undefined && host === this.lastGoodHost) return true;
    if (request.routeOptions.config.access === 'probe') return true;

    const name = host.replace(/:\d*$/, '').toLowerCase();
    if (!this.hosts.has(name) && !this.hosts.has('*') && !isIP(name.replace(/^\[(.*)\]$/, '$1'))) {
      const fix = 'Its operator can name it in publicUrl or http.hosts.';
      throw new TercetError('forbidden', `This server does not answer to the host ${quote(name)}. ${fix}`);
    }
    this.lastGoodHost = host;

    if (origin === undefined || origin === this.known.own || this.known.origins.includes(origin)) return true;
    // Whoever can tamper with the network can serve a page from our own name without TLS.
    const isDowngraded = origin.replace(/^http:/, 'https:') === this.known.own;
    if (origin.replace(/^https?:\/\//, '') === host && !isDowngraded) return true;
    const fix = 'Its operator can name it in http.origins.';
    throw new TercetError(
      'forbidden',
      `This server takes no requests from the origin ${quote(origin)}. ${fix}`,
    );
  }
}
