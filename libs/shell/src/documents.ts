import { hash } from 'node:crypto';
import { isAnonymous, type View } from '#core';
import type { Gateway } from './gateway.js';
import type { Reply, ShellRequest } from './http.js';
import type { Site } from './site.js';

/** What a card or description names: to the public what is advertised, and to a caller what they may use. */
export function viewToDescribe(site: Site, gateway: Gateway): View {
  return isAnonymous(gateway.caller) ? site.advertised : gateway.view;
}

/** Makes something from a view once, for as long as the view is in use. */
export function perView<T>(make: (view: View) => T): (view: View) => T {
  const made = new WeakMap<View, T>();
  return (view) => {
    let value = made.get(view);
    if (value === undefined) made.set(view, (value = make(view)));
    return value;
  };
}

/** A JSON document that is served many times, such as a card. */
export class Document {
  private readonly body: Buffer;
  private readonly etag: string;

  constructor(value: unknown) {
    this.body = Buffer.from(JSON.stringify(value));
    this.etag = `"${hash('sha256', this.body, 'base64url').slice(0, 22)}"`;
  }

  /**
   * Private, since what a document says can depend on who asks.
   * @param vary Request headers, besides credentials, that chose this document.
   */
  reply({ headers }: Pick<ShellRequest, 'headers'>, vary: readonly string[] = []): Reply {
    const caching = {
      etag: this.etag,
      'cache-control': 'private, max-age=60',
      vary: ['Authorization', 'X-API-Key', 'Signature-Input', ...vary].join(', '),
    };
    const unchanged = headers['if-none-match']?.includes(this.etag);
    return unchanged ? { status: 304, headers: caching } : { headers: caching, body: this.body };
  }
}
