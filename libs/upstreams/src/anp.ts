import { AnpClient, anpDialogue, readDescription, sendAnp, signing, type Fetch, type Signer } from '#remote';
import { pinned, QUICK } from './agent-fetch.js';
import type { Link, Offer, Source } from './source.js';

export const openAnp =
  (url: string) =>
  ({ credentials, settings, identity, maxBytes }: Link): Source => {
    const { baseUrl = url, headers = {} } = settings;
    const plain: Fetch = (address, options) =>
      credentials.fetch(new URL(address instanceof Request ? address.url : address), {
        ...options,
        maxBytes,
      });
    // An agent that gave us a key may not know our DID, and would refuse a signature that it cannot check.
    const hasKey = 'authorization' in headers || 'x-api-key' in headers;
    const fetch = identity && !hasKey ? signedIfUnderstood(plain, identity) : plain;
    const clientOf = (endpoint: string, timeout: number) =>
      new AnpClient(pinned(endpoint, baseUrl).href, { fetch, timeout });
    const reading: Fetch = (address, options) => fetch(pinned(address as string, url), options);
    return {
      async list() {
        const { methods } = await readDescription(url, { fetch: reading, timeout: QUICK });
        return methods.map(({ name, description, endpoint, input }): Offer => ({
          ...{ kind: 'tool', name, description, input },
          send: (params, _ctx, { timeout }) => sendAnp(clientOf(endpoint, timeout), name, params),
          dialogue: () => anpDialogue(clientOf(endpoint, QUICK)),
        }));
      },
    };
  };

/** An agent that is open to anyone may refuse credentials of a kind that it does not know. Its challenge says so. */
function signedIfUnderstood(plain: Fetch, identity: Signer): Fetch {
  const signed = signing(plain, identity);
  let takesDids = true;
  return async (address, options) => {
    const response = await (takesDids ? signed : plain)(address, options);
    const challenge = response.headers.get('www-authenticate') ?? 'did';
    if (response.status !== 401 || /did/i.test(challenge) === takesDids) return response;
    await response.body?.cancel();
    takesDids = !takesDids;
    return (takesDids ? signed : plain)(address, options);
  };
}
