import { z } from 'zod';
import { abilitiesOf, capabilities, implementation } from '../envelope.js';
import { method, type Methods } from '../method.js';
import { isLegacy, LEGACY, MODERN } from '../protocol.js';
import { cacheHint, identityOf, type Service } from '../service.js';
import { newSession } from '../sessions/sessions.js';

export function lifecycleMethods(service: Service): Methods {
  const { serverInfo, ...identity } = identityOf(service, true);
  const discovery = JSON.stringify({
    supportedVersions: [MODERN],
    ...identity,
    ...cacheHint(service.settings.cacheFor),
  });

  return {
    'server/discover': method({ only: 'modern', params: z.object({}), answer: () => discovery }),

    initialize: method({
      only: 'legacy',
      params: z.object({ protocolVersion: z.string(), capabilities, clientInfo: implementation }),
      answer(client, { line, gateway }) {
        const protocolVersion = isLegacy(client.protocolVersion) ? client.protocolVersion : LEGACY[0];
        line.begin(newSession(gateway.caller, protocolVersion, abilitiesOf(client.capabilities)));
        return { protocolVersion, ...identityOf(service, false) };
      },
    }),

    ping: method({ only: 'legacy', params: z.object({}), answer: () => ({}) }),
  };
}
