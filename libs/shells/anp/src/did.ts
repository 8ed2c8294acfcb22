import { Document, type Route, type Site } from 'tercet/shell';
import { DESCRIPTION_PATH } from './description.js';

const WELL_KNOWN = '/.well-known/did.json';

/** The DID document, both where the DID says it is and where people look for it. */
export function didRoutes({ identity, publicUrl }: Site): Route[] {
  if (!identity) return [];
  const { did, documentPath } = identity;
  const document = new Document({
    ...identity.document,
    service: [{ id: `${did}#ad`, type: 'AgentDescription', serviceEndpoint: publicUrl + DESCRIPTION_PATH }],
  });
  // The host adds the prefix of publicUrl to each route.
  const prefix = new URL(publicUrl).pathname.replace(/\/$/, '');
  const own = documentPath.startsWith(`${prefix}/`) ? documentPath.slice(prefix.length) : documentPath;
  return [...new Set([own, WELL_KNOWN])].map((path) => ({
    method: 'GET',
    path,
    public: true,
    handle: (request) => document.reply(request),
  }));
}
