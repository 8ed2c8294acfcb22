import { hash } from 'node:crypto';
import {
  isSameCaller,
  qualifiedId,
  ToolError,
  type AskToConnect,
  type Caller,
  type CallerIdentity,
  type Question,
} from '#core';
import type { Listing, UpstreamTool } from '../adapter.js';
import { ConnectFlow, type ConnectFlowOptions } from './connect-flow.js';
import { Grants, notConnected, type Grant } from './grants.js';
import type { TokenSource } from './token-source.js';

export interface AccountsOptions extends ConnectFlowOptions {
  /** Whether `headers` has a credential for the gateway's own requests. */
  readonly hasOwnCredential: boolean;
  /** Ends the session that a caller had under an earlier grant. */
  readonly endSessionOf: (caller: CallerIdentity) => Promise<void>;
}

const CODE_ANSWER = {
  type: 'object',
  properties: {
    code: { type: 'string', title: 'Code', description: 'The code that the page showed, if it showed one.' },
  },
};
/** Longer than a write to the store can take. */
const LATE_QUESTION_MS = 3000;

/** The accounts that callers have connected at one upstream. */
export class Accounts implements TokenSource {
  readonly flow: ConnectFlow;
  private readonly grants: Grants;
  /** The only caller whose grant a listing may use, since everyone sees what it lists. */
  private readonly listAs?: CallerIdentity;
  /** Set once the upstream has refused to be listed without a token. */
  private listsWithGrant = false;

  constructor(private readonly options: AccountsOptions) {
    const { upstream, url, deployment, outbound, settings } = options;
    // The origin is in the name, so that an upstream that moves is sent no token that was given for the old one.
    const name = `upstream-grants/${upstream}/${hash('sha256', new URL(url).origin).slice(0, 16)}`;
    this.grants = new Grants(deployment, outbound, settings, name);
    this.flow = new ConnectFlow(options);
    this.listAs = settings.listAs && { id: settings.listAs.caller, tenant: settings.listAs.tenant };
  }

  /** @throws TercetError `unauthenticated` if there is no grant to use. */
  async current(caller?: Caller): Promise<string | undefined> {
    if (!caller && !this.listsWithGrant) return undefined;
    const owner = caller ?? this.listAs;
    const token = owner && (await this.grants.token(owner));
    if (!token) throw notConnected();
    return token;
  }

  async discard(token: string | undefined, caller?: Caller): Promise<void> {
    if (!caller) this.listsWithGrant = !this.options.hasOwnCredential;
    const owner = caller ?? this.listAs;
    if (owner) await this.grants.expire(owner, token);
  }

  /** The caller's token. While they have no grant, they are asked to connect, which ends the run. */
  async tokenOrAsk(caller: Caller, ask: AskToConnect | undefined): Promise<string> {
    const { upstream } = this.options;
    for (let given: string | undefined; ;) {
      const token = await this.grants.token(caller);
      if (token) return token;
      if (!ask)
        throw new ToolError(
          `Connect your account at "${upstream}" first, by calling ${upstream}_connect_account.`,
        );
      const pending = await this.grants.get(caller, 'pending');
      if (pending && given && normalize(given) === normalize(pending.code)) {
        await this.save({ ...pending, code: undefined });
        given = undefined;
        continue;
      }
      const url = this.flow.linkFor(caller);
      const message = pending
        ? `${given ? 'That code is not right. ' : ''}To finish connecting your account at "${upstream}", give the code that the page showed you. For a new one, open ${url}`
        : `Connect your account at "${upstream}": open ${url} in your own browser.`;
      ({ code: given } = await ask({ kind: pending ? 'form' : 'url', message, url, schema: CODE_ANSWER }));
    }
  }

  /** Keeps a grant, and lets its caller's waiting calls go on: to the upstream, or to ask for its code. */
  async save(grant: Grant): Promise<void> {
    const { deployment, endSessionOf, log } = this.options;
    const { caller } = grant;
    if (!grant.code) await endSessionOf(caller);
    await this.grants.save(grant);
    if (!grant.code) {
      await this.grants.remove(caller, 'pending');
      if (this.listAs && isSameCaller(caller, this.listAs))
        await deployment.store.commit([{ publish: this.grants.name, message: 'connected' }]);
      log.info({ caller: caller.id, tenant: caller.tenant }, 'A caller connected their account.');
    }
    const isWaiting = ({ kind, url }: Question) =>
      url?.startsWith(`${this.flow.baseUrl}?`) === true && (kind === 'url' || !grant.code);
    const resume = async () => deployment.resumeTasks?.(caller, isWaiting);
    // A run that has just found no grant may not have stored its question yet.
    setTimeout(() => void resume().catch(() => undefined), LATE_QUESTION_MS).unref();
    await resume();
  }

  /** A `pending` account still waits for its code, and the issuer has given access already. */
  async stateOf(caller: CallerIdentity): Promise<'connected' | 'pending' | undefined> {
    if (await this.grants.get(caller, 'confirmed')) return 'connected';
    return (await this.grants.get(caller, 'pending')) && 'pending';
  }

  /** Resolves to whether there was a grant, and whether its issuer confirmed the revocation. */
  async disconnect(caller: CallerIdentity): Promise<{ wasConnected: boolean; revoked: boolean }> {
    // Ending the session takes the token.
    await this.options.endSessionOf(caller);
    const [grant, pending] = await Promise.all([
      this.grants.remove(caller, 'confirmed'),
      this.grants.remove(caller, 'pending'),
    ]);
    if (pending) await this.grants.revoke(pending);
    return {
      wasConnected: grant !== undefined,
      revoked: grant !== undefined && (await this.grants.revoke(grant)),
    };
  }

  /** Calls `listener` when the caller under `listAs` connects, in any process, while a listing needs a grant. Returns the way to stop. */
  onConnect(listener: () => void): Promise<() => void> {
    return this.options.deployment.store.subscribe(this.grants.name, () => this.listsWithGrant && listener());
  }

  /**
   * What is mounted of a listing. One that took a caller's grant loses what may be that caller's own.
   * @param listing Absent if there was no grant to list with.
   */
  toMount(listing: Listing = [{ tool: 'tools', reason: this.whyUnlisted }]): Listing {
    const isShared = (item: Listing[number]) =>
      !('kind' in item) || item.kind === 'tool' || item.uri?.startsWith('ui://');
    return [...this.ownTools(), ...(this.listsWithGrant ? listing.filter(isShared) : listing)];
  }

  private get whyUnlisted(): string {
    const fix = this.listAs
      ? `They are mounted once ${qualifiedId(this.listAs)} has called ${this.options.upstream}_connect_account.`
      : 'Under "oauth.listAs", name a caller whose list of them everyone may see, or put a token of the gateway\'s own in "headers".';
    return `The upstream lists its tools only to an account. ${fix}`;
  }

  private ownTools(): UpstreamTool[] {
    const { upstream } = this.options;
    return [
      {
        kind: 'tool',
        name: 'connect_account',
        effect: 'idempotent',
        description: `Connects your own account at "${upstream}", so that its tools can act as you.`,
        // Like any tool of this upstream, it starts only once the account is connected.
        start: () => Promise.resolve({ state: 'done', value: { connected: true } }),
      },
      {
        kind: 'tool',
        name: 'disconnect_account',
        effect: 'idempotent',
        description: `Disconnects your account at "${upstream}", and revokes the access that you gave.`,
        needsNoAccount: true,
        start: async (_input, { caller }) => {
          const { wasConnected, revoked } = await this.disconnect(caller);
          return { state: 'done', value: { was_connected: wasConnected, revoked_at_issuer: revoked } };
        },
      },
    ];
  }
}

function normalize(code = ''): string {
  return code.toUpperCase().replace(/[\s-]/g, '');
}
