import { printLines, printTable } from '../terminal.js';
import { OAUTH_METADATA_PATH } from './deployment.js';

/** The paths under `publicUrl` that a proxy must send to each gateway. docs/reference/proxy.md has the reasons. */
const ROUTES: Readonly<Record<string, readonly string[]>> = {
  mcp: ['/mcp', '/mcp/*'],
  a2a: ['/a2a', '/a2a/*', '/.well-known/agent-card.json', '/.well-known/agent.json'],
  anp: ['/anp/*', '/.well-known/agent-descriptions'],
  rest: ['/api/*'],
  any: [
    OAUTH_METADATA_PATH,
    `${OAUTH_METADATA_PATH}/*`,
    '/approvals',
    '/approvals/*',
    '/files/*',
    '/callbacks/*',
    '/connect/*',
    '/.well-known/jwks.json',
  ],
};

/** @param didPath Where the DID document is, from the root. */
export function printRoutes(shells: readonly string[], prefix: string, didPath: string | undefined): void {
  const fromRoot: typeof ROUTES = {
    anp: didPath ? [didPath] : [],
    any: prefix ? [OAUTH_METADATA_PATH + prefix, `${OAUTH_METADATA_PATH + prefix}/*`] : [],
  };
  printLines(
    '\nA proxy must pass these paths to these gateways, with Host and Authorization, and buffer no stream:',
  );
  printTable(
    [...shells, 'any'].flatMap((gateway) =>
      [...(ROUTES[gateway] ?? []).map((path) => prefix + path), ...(fromRoot[gateway] ?? [])].map((path) => [
        `  ${path}`,
        gateway,
      ]),
    ),
  );
  printLines('');
}
