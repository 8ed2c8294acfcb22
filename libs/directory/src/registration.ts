import { hash } from 'node:crypto';
import { authenticatedId, invalidInput, isAmong, isAnonymous, TercetError } from '#core';
import type { Caller, Issue } from '#core';
import type { Outbound } from '#outbound';
import type { Fetch } from '#clients';
import type { AgentProfile } from './agent.js';
import { crawl } from './crawl.js';
import type { Registration } from './operations.js';
import type { NewAgent } from './registry.js';
import { schemaWorker } from './schemas/worker.js';
import { agentId as anyId, type DirectorySettings } from './settings.js';

export interface ValidatorDependencies {
  readonly outbound: Pick<Outbound, 'check' | 'fetch'>;
  /** Guarded, and signed as the gateway. */
  readonly signed: Fetch;
}

const DEFAULT_TTL_SECONDS = 300;
const MAX_ENDPOINTS = 8;
const MAX_ISSUES = 20;

/** Turns a registration into an entry that can be stored, or says which of its fields is wrong. */
export class RegistrationValidator {
  constructor(
    private readonly settings: DirectorySettings,
    private readonly dependencies: ValidatorDependencies,
  ) {}

  /** @throws TercetError `invalid_input` or `too_large` */
  validate(given: Registration, registrant: Caller): Promise<NewAgent> {
    return this.read(given, registrant).catch((error: unknown) => {
      // A fetched document has not been checked against limits.depth, and can overflow the stack.
      throw error instanceof RangeError
        ? new TercetError('too_large', 'The document is nested too deeply.')
        : error;
    });
  }

  private async read(given: Registration, registrant: Caller): Promise<NewAgent> {
    // An anonymous caller can get here through another tool's `uses`, which the whitelist does not check.
    if (isAnonymous(registrant))
      throw new TercetError('unauthenticated', 'Send credentials to register an agent.');
    const { url, capabilities, ttl = Math.min(DEFAULT_TTL_SECONDS, this.settings.maxTtl) } = given;
    const isCrawled = url !== undefined && capabilities === undefined;
    const { did, ...profile } = isCrawled ? await crawl(url, this.fetchFor(registrant)) : declared(given);
    const agentId =
      given.agentId ?? (did === registrant.id ? anyId.safeParse(did).data : undefined) ?? idFrom(url ?? '');
    this.checkSize(profile);

    const issues: Issue[] = [];
    const pathPrefix = isCrawled ? 'url: ' : '';
    if (/^did:(?:wba|web):/i.test(agentId) && agentId !== registrant.id) {
      issues.push({
        path: 'agentId',
        message: 'a DID may be the id only of an agent that this DID registers',
      });
    }
    if (ttl > this.settings.maxTtl) {
      issues.push({
        path: 'ttl',
        message: `expected at most ${this.settings.maxTtl} seconds (directory.maxTtl)`,
      });
    }
    issues.push(...(await this.endpointIssues(profile, `${pathPrefix}endpoint`)));
    const read = await schemaWorker.readCapabilities(
      authenticatedId(registrant),
      profile.capabilities,
      `${pathPrefix}capabilities`,
    );
    issues.push(...read.issues.slice(0, MAX_ISSUES));
    if (issues.length > 0) throw invalidInput('declaration', issues.slice(0, MAX_ISSUES));
    const name = given.name ?? profile.name;
    return { ...profile, name, capabilities: read.capabilities, agentId, registrant, ttl };
  }

  /**
   * Some agents show their interface only to a signed request. The gateway signs only after a 401, and only for a
   * registrant whose agents `directory.invoke` already sends signed calls to.
   */
  private fetchFor(registrant: Caller): Fetch {
    const { outbound, signed } = this.dependencies;
    if (!this.settings.invoke.some(({ registeredBy }) => isAmong(registrant, registeredBy)))
      return outbound.fetch;
    return async (url, options) => {
      const response = await outbound.fetch(url, options);
      if (response.status !== 401) return response;
      await response.body?.cancel();
      return signed(url, options);
    };
  }

  private checkSize(profile: AgentProfile): void {
    const { entrySize } = this.settings;
    if (Buffer.byteLength(JSON.stringify(profile)) <= entrySize) return;
    throw new TercetError(
      'too_large',
      `The entry is past the limit of ${entrySize} bytes (directory.entrySize).`,
    );
  }

  private async endpointIssues({ endpoint, capabilities }: AgentProfile, path: string): Promise<Issue[]> {
    const endpoints = new Set([endpoint, ...capabilities.flatMap((capability) => capability.endpoint ?? [])]);
    if (endpoints.size > MAX_ENDPOINTS)
      return [{ path, message: `expected at most ${MAX_ENDPOINTS} servers` }];
    try {
      await Promise.all([...endpoints].map((url) => this.dependencies.outbound.check(url)));
      return [];
    } catch (error) {
      if (!(error instanceof TercetError)) throw error;
      return [{ path, message: error.message.replace(/\.$/, '') }];
    }
  }
}

function declared(given: Registration): AgentProfile & { did?: undefined } {
  const { agentId, name = agentId, description, tags, endpoint, protocol, capabilities } = given;
  if (agentId && name && endpoint && capabilities)
    return { name, description, tags, endpoint, protocol, capabilities };
  const missing = Object.entries({ agentId, endpoint, capabilities }).filter(
    ([, value]) => value === undefined,
  );
  const message = 'is required, unless only "url" is given';
  throw invalidInput(
    'declaration',
    missing.map(([path]) => ({ path, message })),
  );
}

/** An id that needs no escaping in a path. */
function idFrom(url: string): string {
  const { host, pathname, search } = new URL(url);
  const words = `${host}${pathname}`.replace(/(?:\/\.well-known|\/anp)?\/(?:agent|agent-card|ad)\.json$/, '');
  // A query may tell two agents apart, but may also hold a token, and ids are public.
  const digest = search && `-${hash('sha256', search).slice(0, 8)}`;
  const id = words.replace(/[^\w.]+/g, '-').replace(/^[^A-Za-z\d]+|-$/g, '');
  return id.slice(0, 256 - digest.length) + digest;
}
