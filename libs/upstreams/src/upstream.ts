import { setTimeout as sleep } from 'node:timers/promises';
import type { SessionsReport } from '#clients';
import {
  announce,
  namesMatching,
  TercetError,
  type AskToConnect,
  type Caller,
  type CallerIdentity,
  type Catalog,
  type Log,
} from '#core';
import type { Outbound } from '#outbound';
import type { Adapter, AdapterContext, Listing, SkippedTool, UpstreamSpec, UpstreamTool } from './adapter.js';
import { Accounts } from './credentials/accounts.js';
import { isNotConnected } from './credentials/grants.js';
import { statementsFor, tokenSourceOf } from './credentials/index.js';
import { UpstreamHttp } from './http.js';
import { ListingSchedule } from './listing-schedule.js';
import { Monitor, type UpstreamHealth } from './monitor.js';
import { MountedTools, type Review } from './mounted-tools.js';
import { couldBeUnder } from './names.js';
import { Redactor } from './redactor.js';
import { urlOf } from './settings.js';
import type { ProxyDependencies } from './tool-proxy.js';

export interface UpstreamDependencies extends Pick<
  AdapterContext,
  'folder' | 'maxBytes' | 'bus' | 'deployment' | 'identity' | 'tracer'
> {
  readonly log: Log;
  readonly catalog: Catalog;
  readonly outbound: Outbound;
  readonly review?: Review;
}

/** How often one that a reload has replaced is checked for calls under way, and for how long. */
const DRAIN = { everyMs: 1000, atMostMs: 24 * 3_600_000 };

/** Keeps one upstream connected and its tools mounted. They stay mounted while it is down, and fail quickly. */
export class Upstream {
  /** Resolves once the first attempt to list its tools has ended, either way. */
  readonly tried: Promise<void>;
  /** Set if each caller connects an account of their own. */
  readonly accounts?: Accounts;
  /** Absent until the upstream has answered. */
  lastListing?: Listing;
  isClosed = false;
  private readonly tools: MountedTools;
  private readonly forProxies: ProxyDependencies;
  private readonly http: UpstreamHttp;
  private readonly watching?: Promise<(() => void) | undefined>;
  private readonly log: Log;
  private readonly adapter: Promise<Adapter>;
  private readonly monitor: Monitor;
  private readonly schedule: ListingSchedule;
  private loggedWarnings = new Set<string>();
  private hasListed = false;
  private isRetired = false;

  /** @param replaced The same upstream under its earlier settings. It serves the tools until this one has listed them. */
  constructor(
    public spec: UpstreamSpec,
    private readonly dependencies: UpstreamDependencies,
    private replaced?: Upstream,
  ) {
    const { name, settings } = spec;
    const redactor = new Redactor(settings);
    const log = (this.log = dependencies.log.child({ upstream: name }));
    const schedule = (this.schedule = new ListingSchedule(() => this.list()));
    const monitor = (this.monitor = new Monitor(log, redactor, () => schedule.afterRefusedCall()));
    const tokens = tokenSourceOf(settings, {
      ...dependencies,
      upstream: name,
      log,
      securitySchemes: async () => (await this.adapter).securitySchemes,
      endSessionOf: (caller) => this.endSessionOf(caller),
    });
    const statements = statementsFor(settings, dependencies.deployment);
    this.http = new UpstreamHttp(settings, dependencies.outbound, redactor, { tokens, statements });
    this.accounts = tokens instanceof Accounts ? tokens : undefined;
    this.watching = this.accounts?.onConnect(() => void schedule.run()).catch(() => undefined);
    const needsAccount = this.accounts !== undefined;
    this.forProxies = {
      upstream: name,
      redactor,
      needsAccount,
      send: (tool, caller, work) => this.send(tool, caller, work),
    };
    this.tools = replaced?.tools ?? new MountedTools(this.forProxies, dependencies.catalog);
    const context: AdapterContext = {
      ...dependencies,
      name,
      settings,
      http: this.http,
      onOutput: (line) => log.info({ line: redactor.forLog(line) }, 'The upstream wrote a line.'),
      redact: (text) => redactor.forLog(text),
      announce: (what) => void announce({ store: dependencies.bus, log }, what),
      onListChanged: () => monitor.state === 'down' || schedule.afterChange(),
      onDisconnect: (cause) => this.markDown(cause),
    };
    this.adapter = Promise.resolve().then(() => spec.open(context));
    this.tried = schedule.run();
  }

  get health(): UpstreamHealth {
    const { name, kind } = this.spec;
    const { mounted, skipped } = this.tools;
    return {
      name,
      kind,
      ...this.monitor.report,
      tools: [...mounted.keys()],
      withheld: this.tools.withheldAndWanted,
      skipped,
    };
  }

  /** Every tool that it lists and that is not mounted, whether or not a rule names it. */
  get absentTools(): SkippedTool[] {
    return [...this.tools.withheld, ...this.tools.skipped];
  }

  async sessions(): Promise<SessionsReport | undefined> {
    return (await this.adapter.catch(() => undefined))?.sessions?.();
  }

  /** Whether a name or pattern that matches nothing may be one of this upstream's absent tools, and not a typing mistake. */
  mayExplain(pattern: string): boolean {
    if (!couldBeUnder(this.spec.name, pattern)) return false;
    const absent = this.absentTools.map(({ tool }) => [tool, true] as const);
    return !this.hasListed || namesMatching(pattern, new Map(absent)).length > 0;
  }

  /** Mounts whatever passes review now, and logs what does not. */
  mount(): void {
    const { tools, log, loggedWarnings } = this;
    tools.mount(this.dependencies.review);
    const { warnings } = tools;
    for (const warning of warnings) if (!loggedWarnings.has(warning)) log.warn(warning);
    this.loggedWarnings = new Set(warnings);
  }

  /** The token that a call of this caller's would have. */
  async token(caller: Caller, ask?: AskToConnect): Promise<string> {
    const http = this.http.for(caller);
    const token = await (this.accounts ? this.accounts.tokenOrAsk(caller, ask) : http.token());
    if (token) return token;
    throw new TercetError('unsupported', `The upstream "${this.spec.name}" takes no token.`);
  }

  /** Ends a caller's session and revokes their grant, as far as the other side can be reached. */
  async forget(caller: CallerIdentity): Promise<void> {
    await (this.accounts ? this.accounts.disconnect(caller) : this.endSessionOf(caller));
  }

  /** Takes settings that differ only in what they say of its tools. It keeps its connections and children. */
  configureTools(spec: UpstreamSpec): void {
    this.spec = spec;
    if (this.lastListing) this.applyListing(this.lastListing);
  }

  /** Takes its tools out of the catalog. Calls that are under way go on. */
  remove(): void {
    this.tools.unmount();
    this.retire();
  }

  async close(): Promise<void> {
    this.isClosed = this.isRetired = true;
    this.schedule.stop();
    (await this.watching)?.();
    await (await this.adapter.catch(() => undefined))?.close?.();
  }

  private async endSessionOf(caller: CallerIdentity): Promise<void> {
    await (await this.adapter.catch(() => undefined))?.endSessionOf?.(caller);
  }

  private retire(): void {
    this.replaced?.retire();
    if (this.isRetired) return;
    this.isRetired = true;
    this.schedule.stop();
    this.closeWhenIdle().catch((err: unknown) => this.log.warn({ err }, 'It did not close cleanly.'));
  }

  private async closeWhenIdle(): Promise<void> {
    const adapter = await this.adapter.catch(() => undefined);
    const deadline = performance.now() + DRAIN.atMostMs;
    do await sleep(DRAIN.everyMs, undefined, { ref: false });
    while ((this.monitor.callsUnderWay > 0 || adapter?.hasOpenCalls?.()) && performance.now() < deadline);
    await this.close();
  }

  private send<T>({ kind, name }: UpstreamTool, caller: Caller, work: () => Promise<T>): Promise<T> {
    const { tracer } = this.dependencies;
    if (!tracer) return this.monitor.run(name, caller, work);
    const { name: upstream, kind: protocol, settings } = this.spec;
    return tracer.traceUpstream({ upstream, protocol, url: urlOf(settings), kind, name }, () =>
      this.monitor.run(name, caller, work),
    );
  }

  private async list(): Promise<void> {
    try {
      const adapter = await this.adapter;
      if (this.isRetired || (adapter.isStatic && this.hasListed)) return;
      // Until an account is connected to list with, some upstreams have only the tools that do that.
      const listing = await adapter.list().catch((error: unknown) => {
        if (isNotConnected(error)) return undefined;
        throw error;
      });
      if (listing ?? !this.hasListed) this.applyListing(this.accounts?.toMount(listing) ?? listing ?? []);
      this.hasListed ||= listing !== undefined;
      this.schedule.afterSuccess();
      this.monitor.markUp(this.tools.mounted.size);
    } catch (error) {
      this.markDown(error);
    }
  }

  private applyListing(listing: Listing): void {
    if (this.isRetired) return;
    this.replaced?.retire();
    this.replaced = undefined;
    this.tools.update(listing, this.spec.settings, this.forProxies);
    this.mount();
    this.lastListing = listing;
  }

  private markDown(cause: unknown): void {
    if (this.isRetired) return;
    const meanwhile = this.replaced ? ', and its earlier settings apply until it answers' : '';
    this.monitor.markDown(cause, `The upstream is down. It will be tried again${meanwhile}.`);
    this.schedule.afterFailure();
  }
}
