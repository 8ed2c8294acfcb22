import { setTimeout as sleep } from 'node:timers/promises';
import { backoff, qualifiedId, TercetError, type CallerIdentity, type Json, type Update } from '#core';
import type { Outbound } from '#outbound';
import type { Deployment } from '../adapter.js';
import { callerIndex, takeRecord, type CallerRecord } from '../caller-records.js';
import type { OAuthSettings } from '../settings.js';
import type { AuthorizationServer } from './discovery.js';
import { ISSUER_TIMEOUT_MS, requestTokens, revokeTokens, TokenError, type Tokens } from './token-endpoint.js';

/** One caller's authorization. It has its own server, so a refresh token goes only to the issuer that gave it. */
export interface Grant extends Tokens {
  readonly caller: CallerIdentity;
  readonly server: AuthorizationServer;
  /** Only while it waits to be confirmed: what its caller must give to show that the browser was theirs. */
  readonly code?: string;
}

interface GrantRecord extends CallerRecord {
  readonly sealed: string;
  /** Until this time, one process is refreshing it. An issuer may take a refresh token's second use for theft. */
  readonly refreshingUntil?: number;
}

type Stage = 'confirmed' | 'pending';

const PENDING_MS = 15 * 60_000;
const REFRESH_LEASE_MS = ISSUER_TIMEOUT_MS + 5000;
const WAIT_BACKOFF = { first: 25, longest: 500 };
/** These say that the grant is no good any more. GitHub has a code of its own. */
const ENDED = ['invalid_grant', 'bad_refresh_token'];

/** The caller has no grant that can be used. Nothing was sent, or the upstream refused it. */
export function notConnected(): TercetError {
  return new TercetError('unauthenticated', 'Your account there is not connected.');
}

/** It goes by the code, which is all that a recorded step keeps of an error. */
export function isNotConnected(error: unknown): boolean {
  return error instanceof TercetError && error.code === 'unauthenticated';
}

/** The grants that callers have given for one upstream. They are read for every request, so a revocation holds at once. */
export class Grants {
  /** @param name The name of their channel, and the prefix of their keys. */
  constructor(
    private readonly deployment: Deployment,
    private readonly outbound: Outbound,
    private readonly settings: OAuthSettings,
    readonly name: string,
  ) {}

  async get(caller: CallerIdentity, stage: Stage): Promise<Grant | undefined> {
    return this.open((await this.deployment.store.get<GrantRecord>(this.keyOf(caller, stage)))?.value);
  }

  /** One that has a `code` is pending. */
  async save(grant: Grant): Promise<void> {
    const key = this.keyOf(grant.caller, stageOf(grant));
    await this.deployment.store.update(key, () => this.put(grant));
  }

  async remove(caller: CallerIdentity, stage: Stage): Promise<Grant | undefined> {
    return this.open(await takeRecord(this.deployment.store, this.keyOf(caller, stage)));
  }

  /** Resolves to whether the issuer confirmed it. */
  revoke(grant: Grant): Promise<boolean> {
    return revokeTokens(this.outbound, this.serverOf(grant), grant);
  }

  /**
   * The caller's access token, refreshed if it is due. Gives nothing if there is no grant, or it has ended.
   * @throws TokenError if the issuer fails. The grant is then kept.
   */
  async token(caller: CallerIdentity): Promise<string | undefined> {
    const { store } = this.deployment;
    for (let attempts = 1; ; attempts++) {
      const { applied, stored } = await store.update<GrantRecord>(
        this.keyOf(caller, 'confirmed'),
        (record) => {
          const grant = this.open(record);
          if (!grant || !isDue(grant) || store.now() < (record?.refreshingUntil ?? 0)) return undefined;
          return grant.refreshToken ? this.put(grant, store.now() + REFRESH_LEASE_MS) : { remove: true };
        },
      );
      const grant = this.open(stored?.value);
      if (!grant || !isDue(grant)) return grant?.accessToken;
      if (applied) return this.refresh(grant);
      await sleep(backoff(attempts, WAIT_BACKOFF));
    }
  }

  /** Makes a token that the upstream refused due at once, unless it has been replaced meanwhile. */
  async expire(caller: CallerIdentity, token: string | undefined): Promise<void> {
    await this.change(caller, (grant) =>
      grant.accessToken === token && !isDue(grant) ? this.put({ ...grant, renewAt: 0 }) : undefined,
    );
  }

  private async refresh(grant: Grant): Promise<string | undefined> {
    const { caller, refreshToken, server } = grant;
    const ifUnchanged = (update: Update<GrantRecord>) =>
      this.change(caller, (current) => (current.refreshToken === refreshToken ? update : undefined));
    const parameters = { refresh_token: refreshToken, resource: server.resource };
    let tokens;
    try {
      tokens = await requestTokens(this.outbound, this.serverOf(grant), 'refresh_token', parameters);
    } catch (error) {
      const refusal = (error instanceof TokenError && error.refusal) || '';
      // A wrong secret in the settings can be corrected. A client that the gateway registered is gone for good.
      const hasEnded =
        ENDED.includes(refusal) ||
        (refusal === 'invalid_client' && server.clientId !== this.settings.clientId);
      await ifUnchanged(hasEnded ? { remove: true } : this.put(grant));
      if (hasEnded) return undefined;
      throw error;
    }
    const renewed = { ...grant, ...tokens, refreshToken: tokens.refreshToken ?? refreshToken };
    if (await ifUnchanged(this.put(renewed))) return renewed.accessToken;
    // The caller disconnected meanwhile, or connected again.
    return this.token(caller);
  }

  /** A client from the settings has today's secret. */
  private serverOf({ server }: Grant): AuthorizationServer {
    const { clientId, clientSecret, sendIn = server.sendIn } = this.settings;
    return server.clientId === clientId ? { ...server, clientSecret, sendIn } : server;
  }

  private async change(caller: CallerIdentity, change: (grant: Grant) => Update<GrantRecord> | undefined) {
    const { applied } = await this.deployment.store.update<GrantRecord>(
      this.keyOf(caller, 'confirmed'),
      (record) => {
        const grant = this.open(record);
        return grant && change(grant);
      },
    );
    return applied;
  }

  private keyOf(caller: CallerIdentity, stage: Stage): string {
    return `${this.name}/${stage}/${qualifiedId(caller)}`;
  }

  private put(grant: Grant, refreshingUntil?: number): Update<GrantRecord> {
    const key = this.keyOf(grant.caller, stageOf(grant));
    const value = {
      key,
      sealed: this.deployment.secrets.seal(this.name, grant as unknown as Json),
      refreshingUntil,
    };
    return { value, indexes: callerIndex(grant.caller, key), ttl: grant.code ? PENDING_MS : undefined };
  }

  private open(record: GrantRecord | undefined): Grant | undefined {
    const grant = record && (this.deployment.secrets.open(this.name, record.sealed) as Grant | undefined);
    return grant && this.keyOf(grant.caller, stageOf(grant)) === record.key ? grant : undefined;
  }
}

function stageOf({ code }: Grant): Stage {
  return code ? 'pending' : 'confirmed';
}

function isDue({ renewAt = Infinity }: Grant): boolean {
  return Date.now() >= renewAt;
}
