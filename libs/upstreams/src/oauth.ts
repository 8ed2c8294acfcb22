import { z } from 'zod';
import { messageOf } from '#core';
import type { Outbound } from '#outbound';
import { RemoteFault } from '#remote';
import type { OAuthSettings } from './settings.js';

const grant = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().positive().catch(Infinity),
});
const refusal = z.object({ error: z.string().max(64) });

/** The client credentials grant: https://www.rfc-editor.org/rfc/rfc6749#section-4.4 */
export class Tokens {
  private held?: { readonly token: string; readonly until: number };
  private fetching?: Promise<string>;

  constructor(
    private readonly settings: OAuthSettings,
    private readonly outbound: Outbound,
    private readonly onToken: (token: string) => void,
  ) {}

  /** @throws RemoteFault */
  current(): string | Promise<string> {
    if (this.held && Date.now() < this.held.until) return this.held.token;
    return (this.fetching ??= this.fetch().finally(() => (this.fetching = undefined)));
  }

  discard(token: string): void {
    if (this.held?.token === token) this.held = undefined;
  }

  private async fetch(): Promise<string> {
    const { tokenUrl, clientId, clientSecret, sendIn, ...wishes } = this.settings;
    const form = new URLSearchParams({ grant_type: 'client_credentials' });
    const inBody = sendIn === 'body' ? { client_id: clientId, client_secret: clientSecret } : {};
    for (const [name, value] of Object.entries<string | undefined>({ ...wishes, ...inBody }))
      if (value) form.set(name, value);
    const basic = btoa([clientId, clientSecret].map(encodeURIComponent).join(':'));
    const headers = {
      'content-type': 'application/x-www-form-urlencoded',
      accept: 'application/json',
      ...(sendIn === 'header' && { authorization: `Basic ${basic}` }),
    };
    try {
      const { status, body } = await this.outbound.trustedRequest(tokenUrl, {
        method: 'POST',
        headers,
        body: form.toString(),
      });
      const answer = await new Response(body).json().catch(() => undefined);
      const { data } = grant.safeParse(answer);
      if (!data) throw new Error(`Its issuer answered ${refusal.safeParse(answer).data?.error ?? status}.`);
      // Renewed a little early, so that it does not run out on the way.
      this.held = { token: data.access_token, until: Date.now() + data.expires_in * 900 };
      this.onToken(data.access_token);
      return data.access_token;
    } catch (cause) {
      throw new RemoteFault(`There is no access token. ${messageOf(cause)}`, false, cause);
    }
  }
}
