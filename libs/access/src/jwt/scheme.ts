import type { FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import type { Caller } from '#core';
import { bearerToken } from '../request.js';
import type { Scheme, SchemeParts } from '../scheme.js';
import { ProtectedResource } from './resource.js';
import type { IssuerSettings } from './settings.js';
import type { Verified, Verifier } from './verifier.js';

const COMPACT_JWS = /^[\w-]+\.[\w-]+\.[\w-]*$/;

/** A token is checked again this often, so that one whose key was withdrawn does not last until it expires. */
const REMEMBERED_FOR = 60_000;
const REMEMBERED_CHARACTERS = 32 * 2 ** 20;

/** Access tokens from OAuth and OpenID Connect issuers. */
export class JwtScheme implements Scheme {
  readonly resource: ProtectedResource;
  private verifier?: Promise<Verifier>;
  private readonly verified = new LRUCache<string, Verified>({
    maxSize: REMEMBERED_CHARACTERS,
    sizeCalculation: (_verified, token) => token.length,
  });

  constructor(
    private readonly issuers: readonly IssuerSettings[],
    private readonly parts: SchemeParts,
  ) {
    this.resource = new ProtectedResource(issuers, parts.publicUrl);
  }

  identify(request: FastifyRequest): Caller | undefined | Promise<Caller | undefined> {
    const token = bearerToken(request);
    if (token === undefined) return undefined;
    const known = this.verified.get(token);
    if (known && Date.now() < known.expiresAt) return known.caller;
    return COMPACT_JWS.test(token) ? this.verify(token) : undefined;
  }

  /** Keeps the keys, so that a reload while an issuer is down locks nobody out. Tokens are judged anew. */
  inherit(previous: Scheme): void {
    if (previous instanceof JwtScheme) this.verifier = previous.verifier;
  }

  private async verify(token: string): Promise<Caller | undefined> {
    this.verifier ??= import('./verifier.js').then(({ Verifier }) => new Verifier(this.parts));
    const found = await (await this.verifier).verify(token, this.issuers);
    if (!found) return undefined;
    this.verified.set(token, { ...found, expiresAt: Math.min(found.expiresAt, Date.now() + REMEMBERED_FOR) });
    return found.caller;
  }
}
