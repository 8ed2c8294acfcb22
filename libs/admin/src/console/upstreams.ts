import { quote, TercetError, type Caller, type Observer, type Origin } from '#core';
import type { Upstreams } from '#upstreams';

export interface UpstreamsDependencies {
  readonly upstreams: Pick<Upstreams, 'all' | 'accountsAt'>;
  readonly observer: Observer;
}

/** Each upstream, as this process sees it. */
export async function listUpstreams({ upstreams }: UpstreamsDependencies) {
  const described = upstreams.all.map(async (upstream) => {
    const { name, kind, state, calls, failedCalls, lastError, tools } = upstream.health;
    return {
      ...{ name, kind, state, calls, failedCalls, lastError },
      tools: tools.length,
      withheld: upstream.absentTools,
      // The rest is known without the store, and is needed most while something is down.
      sessions: await upstream.sessions().catch(() => 'unknown' as const),
    };
  });
  return { upstreams: await Promise.all(described) };
}

/** The caller's own accounts. It names no other upstream, since anyone with a credential may ask. */
export async function listAccounts({ upstreams }: UpstreamsDependencies, caller: Caller) {
  const found = upstreams.all.map(async ({ spec, accounts }) => {
    const state = await accounts?.stateOf(caller);
    return state ? [{ upstream: spec.name, state }] : [];
  });
  return { accounts: (await Promise.all(found)).flat() };
}

/** It takes no rule: whoever gave access can take it back, even after they have lost the upstream's tools. */
export async function revokeAccount(
  { upstreams, observer }: UpstreamsDependencies,
  { caller, shell, address, requestId }: Origin,
  upstream: string,
) {
  const accounts = upstreams.accountsAt(upstream);
  if (!accounts || !(await accounts.stateOf(caller)))
    throw new TercetError('not_found', `You have no account connected at ${quote(upstream)}.`);
  const { revoked } = await accounts.disconnect(caller);
  const tool = `${upstream}_disconnect_account`;
  observer.observe({
    event: 'action',
    outcome: 'disconnected',
    caller,
    subject: caller,
    tool,
    shell,
    address,
    requestId,
  });
  return { upstream, revoked };
}
