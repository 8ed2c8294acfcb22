import { hash } from 'node:crypto';
import type { FastifyRequest } from 'fastify';
import { quote } from '#core';
import type { SchemeParts } from '../scheme.js';
import { parseDid } from './did.js';
import type { Keys } from './document.js';
import { isSignedBy, type Curve } from './keys.js';
import { DidRefusal } from './refusal.js';
import { Resolver } from './resolver.js';
import { documentUrlOf, type DidSettings } from './settings.js';
import { LIFETIME, signatureBase, SKEW, type Signature } from './signature.js';

/** The key decides the algorithm. A signature that names one must agree; secp256k1 has no registered name. */
const ALGORITHMS: Record<Curve, RegExp> = {
  Ed25519: /^ed25519$/,
  'P-256': /^ecdsa-p256-sha256$/,
  secp256k1: /^ecdsa-(?:secp256k1|k256)-sha256$/,
};

/** Finds out which DID signed a request, and takes each signature once across all replicas. */
export class Verifier {
  private readonly resolver: Resolver;
  private readonly origin: string;
  private readonly prefix: string;

  constructor(
    private readonly settings: DidSettings,
    private readonly parts: Pick<SchemeParts, 'publicUrl' | 'store' | 'outbound'>,
  ) {
    this.resolver = new Resolver(parts.outbound);
    this.origin = new URL(parts.publicUrl).origin;
    this.prefix = parts.publicUrl.slice(this.origin.length);
  }

  /** @throws DidRefusal */
  async signerOf({ method, url, headers }: FastifyRequest, signature: Signature): Promise<string> {
    const did = parseDid(signature.keyId.replace(/#.*/, ''));
    if (!did) throw new DidRefusal('invalid_did', 'The keyid must be a key of a did:wba or a did:web.');
    const documentUrl = documentUrlOf(did, this.settings);
    if (!documentUrl) {
      const fix = 'Its operator can name the host in auth.did.hosts.';
      throw new DidRefusal('forbidden_did', `This server accepts no DIDs of ${quote(did.hostname)}. ${fix}`);
    }

    // Never from the Host header, or a request that was signed for another server could be sent on to this one.
    const targets = [...(this.prefix && url.startsWith(`${this.prefix}/`) ? [url] : []), this.prefix + url];
    const bases = targets.map((target) =>
      signatureBase({ method, origin: this.origin, target, headers }, signature.input),
    );
    const signedUnder = (keys: Keys | undefined) => {
      const key = keys?.get(signature.keyId);
      if (!key || (signature.algorithm && !ALGORITHMS[key.curve].test(signature.algorithm))) return undefined;
      return bases.find((base) => isSignedBy(key, base, signature.bytes));
    };

    let signed = signedUnder(await this.resolver.cached(did));
    if (!signed) {
      // The signer may have rotated its key since its document was read.
      const keys = await this.resolver.resolve(did, documentUrl);
      signed = signedUnder(keys);
      if (!keys.has(signature.keyId)) {
        const message =
          "The keyid names no Ed25519, secp256k1 or P-256 key in the DID's authentication list.";
        throw new DidRefusal('invalid_verification_method', message);
      }
    }
    if (!signed) {
      const expected = quote(this.origin + (targets[0] ?? ''));
      throw new DidRefusal('invalid_signature', `The signature does not fit this request to ${expected}.`);
    }
    await this.spend(signature, signed);
    return did.id;
  }

  /** With no nonce the signed bytes stand for one. The signature itself cannot: anyone can vary an ECDSA one. */
  private async spend({ keyId, nonce, created }: Signature, signed: Buffer): Promise<void> {
    const put = `did/nonce/${hash('sha256', nonce === undefined ? signed : `${keyId} ${nonce}`, 'base64url')}`;
    const ttl = (created + LIFETIME + SKEW) * 1000 - Date.now();
    const { applied } = await this.parts.store.commit([{ put, revision: 0, value: 1, ttl }]);
    if (!applied) throw new DidRefusal('invalid_nonce', 'The nonce has been used. Sign each request anew.');
  }
}
