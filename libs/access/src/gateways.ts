import { z } from 'zod';
import { principal, quote, TercetError, type Caller } from '#core';
import { didAt } from './did/did.js';
import type { StatementVerifier } from './jwt/statement-verifier.js';
import type { SchemeDependencies } from './scheme.js';

const gateway = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: "expected the gateway's publicUrl" })
      .describe('Its keys are read from /.well-known/jwks.json under this.'),
    caller: principal
      .refine((name) => /^(?:key|jwt|proxy|did):/.test(name) && !name.endsWith(':*'), {
        error: 'expected one caller, such as key:support',
      })
      .optional()
      .describe('Who it is when it calls. The default is the DID at its url.'),
  })
  .transform(({ url, caller = didAt(new URL(url))?.id }) => ({ url: url.replace(/\/+$/, ''), caller }))
  .refine(({ caller }) => caller !== undefined, {
    path: ['caller'],
    error: 'is missing, and the url gives no DID',
  });

export const gatewaySettings = z
  .array(gateway)
  .refine((all) => new Set(all.map(({ caller }) => caller)).size === all.length, {
    error: 'expected a different caller for each gateway',
  })
  .default([])
  .describe('Other gateways that may say on whose behalf they call.');

export type GatewaySettings = z.output<typeof gatewaySettings>;

export function gatewayOf({ id }: Caller, gateways: GatewaySettings) {
  return gateways.find(({ caller }) => caller === id);
}

/** Reads the statement in which another gateway says who asked it. It is no credential, and comes beside one. */
export class Statements {
  private verifier?: Promise<StatementVerifier>;

  constructor(private readonly dependencies: SchemeDependencies) {}

  /**
   * A statement is refused, never ignored: the gateway's callers would then share their tasks here.
   * @param host The request's `Host`.
   * @throws TercetError `forbidden`. On a 401, the other gateway would try again without credentials.
   */
  async apply(statement: string, caller: Caller, gateways: GatewaySettings, host = ''): Promise<Caller> {
    const { url } = gatewayOf(caller, gateways) ?? {};
    if (url === undefined) {
      const fix = "This gateway's operator can allow that in auth.gateways.";
      throw new TercetError('forbidden', `${quote(caller.id)} may not call on behalf of others. ${fix}`);
    }
    this.verifier ??= import('./jwt/statement-verifier.js').then(
      ({ StatementVerifier }) => new StatementVerifier(this.dependencies),
    );
    return { ...caller, onBehalfOf: await (await this.verifier).verify(statement, url, host) };
  }
}
