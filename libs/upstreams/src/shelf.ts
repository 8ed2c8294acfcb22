import { messageOf, toEntry, type Catalog, type Entry, type ResourceTraits, type ToolInfo } from '#core';
import { definitionOf, type Passage } from './definition.js';
import { mountedName } from './names.js';
import type { ToolSettings, UpstreamSettings } from './settings.js';
import type { Listing, Offer, Omission } from './source.js';

/** Why a tool may not be mounted as it now is, if it may not. */
export type Review = (info: ToolInfo) => string | undefined;

interface Slot {
  offer: Offer;
  /** The offer without its functions. */
  readonly signature: string;
  readonly entry: Entry;
}

/** One upstream's part of the catalog. */
export class Shelf {
  mounted: ReadonlyMap<string, Entry> = new Map();
  withheld: readonly Omission[] = [];
  /** Keys under `tools` in the configuration that name nothing. */
  strays: readonly string[] = [];
  /** Those of the gateway's own resources, as no upstream has been mounted when a shelf is made. */
  private readonly ownUris: ReadonlySet<string | undefined>;
  private slots = new Map<string, Slot>();
  private unusable: readonly Omission[] = [];
  private displaced: readonly Omission[] = [];

  constructor(
    private readonly settings: UpstreamSettings,
    private readonly passage: Passage,
    private readonly catalog: Catalog,
  ) {
    const resources = [...catalog.entries.values()].filter(({ info }) => info.kind === 'resource');
    this.ownUris = new Set(resources.map(({ info }) => (info.traits as ResourceTraits).template.text));
  }

  get skipped(): readonly Omission[] {
    return [...this.unusable, ...this.displaced];
  }

  /** Takes a new listing. What has not changed keeps its entry, and so its compiled schemas. */
  fill(listing: Listing): void {
    const { upstream } = this.passage;
    const slots = new Map<string, Slot>();
    const unusable: Omission[] = [];
    const strays = new Set(Object.keys(this.settings.tools ?? {}));
    const tools = new Set(
      listing.flatMap((item) => ('kind' in item && item.kind === 'tool' ? item.name : [])),
    );
    for (const item of listing) {
      const own = 'reason' in item ? item.tool : item.name;
      const name = mountedName(upstream, own, 'reason' in item ? undefined : distinctionOf(item, tools));
      const key = [name, own, name.slice(upstream.length + 1)].find((candidate) =>
        Object.hasOwn(this.settings.tools ?? {}, candidate),
      );
      strays.delete(key ?? '');
      try {
        if ('reason' in item) throw new Error(item.reason);
        if (this.ownUris.has(item.uri)) throw new Error("One of the gateway's own resources has this URI.");
        if (slots.has(name)) throw new Error('The upstream lists this name twice. The first is mounted.');
        slots.set(name, this.slotFor(name, item, key === undefined ? undefined : this.settings.tools?.[key]));
      } catch (error) {
        unusable.push({ tool: name, reason: messageOf((error as Error).cause ?? error) });
      }
    }
    this.slots = slots;
    this.unusable = unusable;
    this.strays = [...strays];
  }

  /** Puts in the catalog whatever passes review. Nobody hears of it if that changes nothing. */
  mount(review?: Review): void {
    const mounted = new Map<string, Entry>();
    const withheld: Omission[] = [];
    const displaced: Omission[] = [];
    for (const [tool, { entry }] of this.slots) {
      const reason = review?.(entry.info);
      if (this.catalog.entries.has(tool) && !this.mounted.has(tool))
        displaced.push({ tool, reason: "One of the gateway's own tools has this name." });
      else if (reason) withheld.push({ tool, reason });
      else mounted.set(tool, entry);
    }
    const isSame =
      mounted.size === this.mounted.size &&
      [...mounted].every(([name, entry]) => this.mounted.get(name) === entry);
    this.mounted = mounted;
    this.withheld = withheld;
    this.displaced = displaced;
    if (!isSame) this.catalog.mount(`the upstream "${this.passage.upstream}"`, [...mounted.values()]);
  }

  private slotFor(name: string, offer: Offer, own: ToolSettings | undefined): Slot {
    const signature = JSON.stringify(offer);
    const known = this.slots.get(name);
    if (known?.signature === signature) return Object.assign(known, { offer });

    const { effect, slow, timeout } = this.settings;
    const settings = {
      ...own,
      effect: own?.effect ?? effect,
      slow: own?.slow ?? slow,
      timeout: own?.timeout ?? timeout,
    };
    const slot = { offer, signature };
    return Object.assign(slot, {
      entry: toEntry(definitionOf(name, () => slot.offer, settings, this.passage)),
    });
  }
}

/** Resources are told apart by URI, and prompts have names of their own, while the catalog has one set for all. */
function distinctionOf({ kind, name, uri }: Offer, tools: ReadonlySet<string>): string | undefined {
  return kind === 'prompt' && tools.has(name) ? `prompt ${name}` : uri;
}
