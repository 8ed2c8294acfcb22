import { Document, type Reply, type ShellRequest, type Site } from 'tercet/shell';
import { DESCRIPTION_PATH } from './description.js';

/* ANP-08, Agent Discovery: https://github.com/agent-network-protocol/AgentNetworkProtocol */

export const COLLECTION_PATH = '/.well-known/agent-descriptions';

const CONTEXT = {
  '@vocab': 'https://schema.org/',
  did: 'https://w3id.org/did#',
  ad: 'https://agent-network-protocol.com/ad#',
};

export function collectionEndpoint({ name, publicUrl }: Site): (request: ShellRequest) => Reply {
  const page = new Document({
    '@context': CONTEXT,
    '@type': 'CollectionPage',
    url: publicUrl + COLLECTION_PATH,
    items: [{ '@type': 'ad:AgentDescription', name, '@id': publicUrl + DESCRIPTION_PATH }],
  });
  return (request) => page.reply(request);
}
