import { Assertions } from '#clients';
import type { Deployment } from '../adapter.js';
import { hasCallerTokens, urlOf, type UpstreamSettings } from '../settings.js';
import { AccessTokens } from './access-tokens.js';
import { Accounts, type AccountsOptions } from './accounts.js';
import type { TokenSource } from './token-source.js';

type Dependencies = Pick<
  AccountsOptions,
  'upstream' | 'outbound' | 'log' | 'securitySchemes' | 'endSessionOf'
> &
  Partial<Pick<AccountsOptions, 'deployment'>>;

/** Where an upstream's bearer tokens come from, if it takes any. */
export function tokenSourceOf(
  settings: UpstreamSettings,
  dependencies: Dependencies,
): TokenSource | undefined {
  const { oauth, headers = {} } = settings;
  const { deployment, outbound } = dependencies;
  if (!hasCallerTokens(settings)) return oauth && new AccessTokens(oauth, outbound);
  const url = urlOf(settings);
  if (!deployment || !url) throw new Error('Acting as the caller takes a store and the URL of the upstream.');
  if (oauth?.grant === 'authorization-code') {
    const hasOwnCredential = 'authorization' in headers;
    return new Accounts({ ...dependencies, deployment, url, settings: oauth, hasOwnCredential });
  }
  const assertions = new Assertions(deployment, url);
  return oauth ? new AccessTokens(oauth, outbound, assertions) : assertions;
}

/** What signs the statements of who asked, if the upstream gets them. */
export function statementsFor(settings: UpstreamSettings, deployment?: Deployment): Assertions | undefined {
  const url = urlOf(settings);
  return settings.forwardCaller && deployment && url ? new Assertions(deployment, url) : undefined;
}
