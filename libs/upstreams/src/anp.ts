import { AnpClient, anpDialogue, readDescription, sendAnp, signing, type Fetch } from '#remote';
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
    const fetch = identity && !hasKey ? signing(plain, identity, { orAnonymously: true }) : plain;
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
