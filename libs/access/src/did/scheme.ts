import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Caller } from '#core';
import { bearerToken } from '../request.js';
import { Lapsed, type Scheme, type SchemeParts } from '../scheme.js';
import { DidRefusal } from './refusal.js';
import { didCaller, type DidSettings } from './settings.js';
import { readSignature } from './signature.js';
import { TOKEN_PREFIX, Tokens } from './tokens.js';
import { Verifier } from './verifier.js';

/* ANP-02, DID authentication: https://github.com/agent-network-protocol/AgentNetworkProtocol */

const ACCEPT_SIGNATURE =
  'sig1=("@method" "@target-uri" "@authority" "content-digest");created;expires;nonce;keyid';

/** Callers who sign a request as a did:wba or a did:web, or show the token that an earlier signature earned. */
export function dids(settings: DidSettings, parts: SchemeParts): Scheme {
  const verifier = new Verifier(settings, parts);
  const tokens = new Tokens(settings, parts.secrets, parts.publicUrl);
  const challenge = `DIDWba realm="${new URL(parts.publicUrl).host}"`;

  async function bySignature(request: FastifyRequest, reply: FastifyReply): Promise<Caller | undefined> {
    const signature = readSignature(
      request.headers,
      (request.body as Uint8Array | undefined) ?? new Uint8Array(),
    );
    if (!signature) return byToken(request);
    const did = await verifier.signerOf(request, signature);
    const token = tokens.issue(did);
    if (token) void reply.header('authentication-info', token);
    return didCaller(did, settings);
  }

  function byToken(request: FastifyRequest): Caller | undefined {
    const token = bearerToken(request);
    return token?.startsWith(TOKEN_PREFIX) ? tokens.callerOf(token) : undefined;
  }

  function refuse(error: unknown, reply: FastifyReply): never {
    if (error instanceof DidRefusal || error instanceof Lapsed) {
      const code = error instanceof DidRefusal ? error.reason : 'invalid_access_token';
      // The message can quote the request, and must stay inside its quotes in the header.
      const description = error.message.replace(/["\\]/g, "'").replace(/[^ -~]/g, '?');
      void reply.headers({
        'www-authenticate': `${challenge}, error="${code}", error_description="${description}"`,
        'accept-signature': ACCEPT_SIGNATURE,
        'cache-control': 'no-store',
      });
    }
    throw error;
  }

  return {
    identify(request, reply) {
      if ('signature-input' in request.headers) {
        return bySignature(request, reply).catch((error: unknown) => refuse(error, reply));
      }
      try {
        return byToken(request);
      } catch (error) {
        return refuse(error, reply);
      }
    },

    challenge(_request, reply) {
      const others = [reply.getHeader('www-authenticate') ?? []].flat();
      void reply.headers({
        'www-authenticate': [...others.map(String), challenge],
        'accept-signature': ACCEPT_SIGNATURE,
      });
    },
  };
}
