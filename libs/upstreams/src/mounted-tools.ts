import { setTimeout as sleep } from 'node:timers/promises';
import {
  backoff,
  isAnonymous,
  isObject,
  messageOf,
  namesMatching,
  toEntry,
  ToolDefinition,
  type Catalog,
  type Entry,
  type JsonObject,
  type ResourceTraits,
  type ToolInfo,
} from '#core';
import { proxyDefinition, type ProxyDependencies } from './tool-proxy.js';
import { mountedName } from './names.js';
import type { ToolSettings, UpstreamSettings } from './settings.js';
import type { Listing, UpstreamTool, SkippedTool } from './adapter.js';

/** Returns the reason to withhold a tool as it is now defined, or nothing if it may be mounted. */
export type Review = (info: ToolInfo) => string | undefined;

interface ListedTool {
  /** What is called. Earlier entries of the same name share it. */
  readonly latest: { tool: UpstreamTool };
  /** The tool's description and settings as JSON, to tell whether it has changed. */
  readonly signature: string;
  readonly entry: Entry;
}

const RESUBSCRIBE_BACKOFF = { first: 250, longest: 30_000 };

/** One upstream's part of the catalog. It outlives a reload, so that calls under way go on with the new settings. */
export class MountedTools {
  mounted: ReadonlyMap<string, Entry> = new Map();
  withheld: readonly SkippedTool[] = [];
  /** Keys under `tools` in the configuration that name nothing. */
  private unmatchedSettings: readonly string[] = [];
  /** The URIs of the gateway's own resources. */
  private readonly ownUris: ReadonlySet<string | undefined>;
  /** Every entry's handler holds this object, so it is changed in place. */
  private readonly dependencies: ProxyDependencies;
  private listed = new Map<string, ListedTool>();
  /** Those that cannot be served as the upstream describes them. */
  private unusable: readonly SkippedTool[] = [];
  /** Those whose name one of the gateway's own tools has. */
  private shadowed: readonly SkippedTool[] = [];

  constructor(
    dependencies: ProxyDependencies,
    private readonly catalog: Catalog,
  ) {
    this.dependencies = { ...dependencies };
    const resources = [...catalog.entries.values()].filter(
      ({ info }) => info.kind === 'resource' && !info.mounted,
    );
    this.ownUris = new Set(resources.map(({ info }) => (info.traits as ResourceTraits).template.text));
  }

  get skipped(): readonly SkippedTool[] {
    return [...this.unusable, ...this.shadowed];
  }

  /** The withheld tools that are worth reporting. A lock has only what callers can reach, so it always lacks the others. */
  get withheldAndWanted(): SkippedTool[] {
    const { whitelist, entries } = this.catalog;
    const { withheld } = this;
    if (withheld.length === 0) return [];
    const names = new Map(withheld.map(({ tool }) => [tool, true]));
    const wanted = new Set([
      ...whitelist.rules.flatMap(({ tools }) => tools.flatMap((pattern) => namesMatching(pattern, names))),
      ...[...entries.values()].flatMap(({ uses }) => uses),
    ]);
    return withheld.filter(({ tool }) => wanted.has(tool));
  }

  /** What the operator should hear of. */
  get warnings(): string[] {
    return [
      ...this.skipped.map(({ tool, reason }) => `"${tool}" cannot be mounted. ${reason}`),
      ...this.withheldAndWanted.map(({ tool, reason }) => `"${tool}" is withheld. ${reason}`),
      ...this.unmatchedSettings.map(
        (key) => `There are settings for the tool "${key}", which the upstream does not have.`,
      ),
    ];
  }

  /** Takes a new listing. What has not changed keeps its entry, and so its compiled schemas. */
  update(listing: Listing, settings: UpstreamSettings, dependencies: ProxyDependencies): void {
    const { upstream } = Object.assign(this.dependencies, dependencies);
    const listed = new Map<string, ListedTool>();
    const unusable: SkippedTool[] = [];
    const unmatched = new Set(Object.keys(settings.tools ?? {}));
    const tools = new Set(
      listing.flatMap((item) => ('kind' in item && item.kind === 'tool' ? item.name : [])),
    );
    for (const item of listing) {
      const ownName = 'reason' in item ? item.tool : item.name;
      const name = mountedName(
        upstream,
        ownName,
        'reason' in item ? undefined : disambiguatorOf(item, tools),
      );
      const key = [name, ownName, name.slice(upstream.length + 1)].find((candidate) =>
        Object.hasOwn(settings.tools ?? {}, candidate),
      );
      unmatched.delete(key ?? '');
      try {
        if ('reason' in item) throw new Error(item.reason);
        if (this.ownUris.has(item.uri)) throw new Error("One of the gateway's own resources has this URI.");
        if (listed.has(name)) throw new Error('The upstream lists this name twice. The first is mounted.');
        listed.set(name, this.toListed(name, item, settingsOf(settings, key)));
      } catch (error) {
        unusable.push({ tool: name, reason: messageOf((error as Error).cause ?? error) });
      }
    }
    this.listed = listed;
    this.unusable = unusable;
    this.unmatchedSettings = [...unmatched];
  }

  /** Puts whatever passes review in the catalog. If that changes nothing, clients get no notification. */
  mount(review?: Review): void {
    const mounted = new Map<string, Entry>();
    const withheld: SkippedTool[] = [];
    const shadowed: SkippedTool[] = [];
    for (const [tool, { entry }] of this.listed) {
      const reason = review?.(entry.info);
      if (this.catalog.entries.has(tool) && !this.mounted.has(tool))
        shadowed.push({ tool, reason: "One of the gateway's own tools has this name." });
      else if (reason) withheld.push({ tool, reason });
      else mounted.set(tool, entry);
    }
    const isSame =
      mounted.size === this.mounted.size &&
      [...mounted].every(([name, entry]) => this.mounted.get(name) === entry);
    this.mounted = mounted;
    this.withheld = withheld;
    this.shadowed = shadowed;
    if (!isSame) this.catalog.mount(`the upstream "${this.dependencies.upstream}"`, [...mounted.values()]);
  }

  unmount(): void {
    this.listed = new Map();
    this.mount();
  }

  private toListed(name: string, tool: UpstreamTool, settings: ToolSettings): ListedTool {
    const signature = JSON.stringify([tool, settings]);
    const known = this.listed.get(name);
    const latest = Object.assign(known?.latest ?? {}, { tool });
    if (known?.signature === signature) return known;

    const { options, handler, details } = proxyDefinition(
      name,
      () => latest.tool,
      settings,
      this.dependencies,
    );
    const { instructions, isAppOnly } = tool;
    const members = tool.effect && !settings.effect ? tool.members : withoutEffectHints(tool.members);
    const mounted = {
      upstream: this.dependencies.upstream,
      name: tool.name,
      members,
      instructions,
      isAppOnly,
    };
    const entry = toEntry(new ToolDefinition(options, handler, { ...details, mounted }));
    return {
      latest,
      signature,
      entry: tool.subscribe ? { ...entry, subscribe: subscriberTo(latest) } : entry,
    };
  }
}

/** Subscribes again whenever the connection has ended. Anonymous callers have no session to subscribe in. */
function subscriberTo(latest: ListedTool['latest']): Entry['subscribe'] {
  return (uri, caller, signal) =>
    new Promise((onAsked) => {
      const keepSubscribed = async () => {
        for (let attempts = 1; !signal.aborted && !isAnonymous(caller); attempts++) {
          await latest.tool.subscribe?.(uri, caller, signal, onAsked).catch(() => undefined);
          onAsked();
          await sleep(backoff(attempts, RESUBSCRIBE_BACKOFF), undefined, { signal, ref: false });
        }
      };
      keepSubscribed().then(onAsked, () => onAsked());
    });
}

/** @param key The tool's key under `tools`, if it has one. */
function settingsOf(
  { effect, slow, timeout, tools }: UpstreamSettings,
  key: string | undefined,
): ToolSettings {
  const own = key === undefined ? undefined : tools?.[key];
  return { ...own, effect: own?.effect ?? effect, slow: own?.slow ?? slow, timeout: own?.timeout ?? timeout };
}

/** Clients skip their confirmation on these hints, so they follow our `effect` unless that is the upstream's own claim. */
function withoutEffectHints(members: JsonObject | undefined): JsonObject | undefined {
  if (!isObject(members?.annotations)) return members;
  const { annotations, ...others } = members;
  const { readOnlyHint, destructiveHint, idempotentHint, ...kept } = annotations;
  return Object.keys(kept).length > 0 ? { ...others, annotations: kept } : others;
}

/** The catalog has one namespace, whereas in MCP a prompt may share a tool's name, and resources may share any. */
function disambiguatorOf({ kind, name, uri }: UpstreamTool, tools: ReadonlySet<string>): string | undefined {
  return kind === 'prompt' && tools.has(name) ? `prompt ${name}` : uri;
}
