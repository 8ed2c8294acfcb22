import { messageOf, namesMatching, type Catalog, type Log } from '#core';
import type { Outbound } from '#outbound';
import { Breaker, RemoteFault } from '#remote';
import { Credentials } from './credentials.js';
import type { UpstreamHealth } from './health.js';
import { couldBeUnder } from './names.js';
import { Redaction } from './redaction.js';
import type { UpstreamSettings } from './settings.js';
import { Shelf, type Review } from './shelf.js';
import type { Link, Omission, Source } from './source.js';

export interface UpstreamParts extends Pick<Link, 'folder' | 'maxBytes' | 'bus' | 'identity'> {
  readonly log: Log;
  readonly catalog: Catalog;
  readonly outbound: Outbound;
  readonly review?: Review;
}

export interface Plan {
  readonly name: string;
  readonly kind: UpstreamHealth['kind'];
  readonly settings: UpstreamSettings;
  open(link: Link): Source | Promise<Source>;
}

const RETRY = { first: 250, longest: 30_000 };
/** For an upstream that does not say when its tools change. */
const REFRESH = 5 * 60_000;
/** Changes that are announced together are read together. */
const SETTLE = 100;

/** Keeps one upstream connected and its tools mounted. They stay mounted while it is down, and fail quickly. */
export class Upstream {
  /** Resolves once the first attempt to list its tools has ended, either way. */
  readonly tried: Promise<void>;
  private readonly shelf: Shelf;
  private readonly redaction: Redaction;
  private readonly log: Log;
  private readonly source: Promise<Source>;
  private breaker = new Breaker();
  private state: UpstreamHealth['state'] = 'connecting';
  private lastError?: UpstreamHealth['lastError'];
  private reported = new Set<string>();
  private hasListed = false;
  private retryIn = RETRY.first;
  private upSince = Infinity;
  private next?: { readonly at: number; readonly timer: NodeJS.Timeout };
  private listing: Promise<void>;
  private isClosed = false;

  constructor(
    readonly plan: Plan,
    private readonly parts: UpstreamParts,
  ) {
    const { name, settings } = plan;
    const redaction = (this.redaction = new Redaction(settings));
    const log = (this.log = parts.log.child({ upstream: name }));
    this.shelf = new Shelf(
      settings,
      { upstream: name, redaction, guard: (work) => this.guard(work) },
      parts.catalog,
    );
    const link: Link = {
      ...parts,
      settings,
      credentials: new Credentials(settings, parts.outbound, redaction),
      note: (line) => log.info({ line: redaction.forLog(line) }, 'The upstream wrote a line.'),
      changed: () => this.state === 'down' || this.listIn(SETTLE),
      lost: (cause) => this.failed(cause),
    };
    this.source = Promise.resolve(link).then((given) => plan.open(given));
    this.tried = this.listing = this.list();
  }

  get health(): UpstreamHealth {
    const { name, kind } = this.plan;
    const { mounted, skipped } = this.shelf;
    const state = this.breaker.isClosed ? this.state : 'down';
    return {
      name,
      kind,
      state,
      tools: [...mounted.keys()],
      withheld: this.missed,
      skipped,
      lastError: this.lastError,
    };
  }

  /** Whether a name or pattern that matches nothing may be this upstream's fault, and not a typing mistake. */
  excuses(pattern: string): boolean {
    if (!couldBeUnder(this.plan.name, pattern)) return false;
    const absent = [...this.shelf.withheld, ...this.shelf.skipped].map(({ tool }) => [tool, true] as const);
    return !this.hasListed || namesMatching(pattern, new Map(absent)).length > 0;
  }

  /** Mounts whatever passes review now, and logs what does not. */
  mount(): void {
    const { shelf, log, reported } = this;
    shelf.mount(this.parts.review);
    const warnings = [
      ...shelf.skipped.map(({ tool, reason }) => `"${tool}" cannot be mounted. ${reason}`),
      ...this.missed.map(({ tool, reason }) => `"${tool}" is withheld. ${reason}`),
      ...shelf.strays.map(
        (key) => `There are settings for the tool "${key}", which the upstream does not have.`,
      ),
    ];
    for (const warning of warnings) if (!reported.has(warning)) log.warn(warning);
    this.reported = new Set(warnings);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.next?.timer);
    await (await this.source.catch(() => undefined))?.close?.();
  }

  /** A lock has only what callers can reach, so the absence of any other tool is no news. */
  private get missed(): Omission[] {
    const { whitelist, entries } = this.parts.catalog;
    const { withheld } = this.shelf;
    if (withheld.length === 0) return [];
    const names = new Map(withheld.map(({ tool }) => [tool, true]));
    const wanted = new Set([
      ...whitelist.rules.flatMap(({ tools }) => tools.flatMap((pattern) => namesMatching(pattern, names))),
      ...[...entries.values()].flatMap(({ uses }) => uses),
    ]);
    return withheld.filter(({ tool }) => wanted.has(tool));
  }

  private async guard<T>(work: () => Promise<T>): Promise<T> {
    const { breaker } = this;
    const wasClosed = breaker.isClosed;
    try {
      return await breaker.run(work);
    } catch (error) {
      if (error instanceof RemoteFault && wasClosed) {
        this.log.warn({ reason: this.record(error) }, 'A call to the upstream failed.');
        if (!error.mayHaveRun && this.state === 'up') this.listIn(RETRY.first);
      }
      throw error;
    }
  }

  private async list(): Promise<void> {
    try {
      const source = await this.source;
      if (this.isClosed || (source.isFixed && this.hasListed)) return;
      this.shelf.fill(await source.list());
      this.mount();
      this.hasListed = true;
      this.listIn(REFRESH);
      if (this.state === 'up') return;
      this.log.info({ tools: this.shelf.mounted.size }, 'The upstream is up.');
      this.state = 'up';
      this.upSince = performance.now();
      this.breaker = new Breaker();
    } catch (error) {
      this.failed(error);
    }
  }

  private failed(cause: unknown): void {
    if (this.isClosed) return;
    const earlier = this.state === 'down' && this.lastError?.message;
    const reason = this.record(cause);
    if (reason !== earlier) this.log.warn({ reason }, 'The upstream is down. It will be tried again.');
    // One that comes up only to fail again keeps its backoff.
    if (performance.now() - this.upSince > RETRY.longest) this.retryIn = RETRY.first;
    this.state = 'down';
    this.upSince = Infinity;
    clearTimeout(this.next?.timer);
    this.next = undefined;
    this.listIn(this.retryIn);
    this.retryIn = Math.min(this.retryIn * 2, RETRY.longest);
  }

  private record(error: unknown): string {
    let root = error as NodeJS.ErrnoException;
    while (root.cause instanceof Error) root = root.cause;
    const detail = root.syscall && root !== error ? ` (${root.message})` : '';
    this.lastError = { message: this.redaction.forLog(messageOf(error) + detail), at: Date.now() };
    return this.lastError.message;
  }

  /** Lists again after a delay, unless that is due sooner. */
  private listIn(delay: number): void {
    const at = performance.now() + delay;
    if (this.isClosed || (this.next && this.next.at <= at)) return;
    clearTimeout(this.next?.timer);
    const timer = setTimeout(() => {
      this.next = undefined;
      this.listing = this.listing.then(() => this.list());
    }, delay).unref();
    this.next = { at, timer };
  }
}
