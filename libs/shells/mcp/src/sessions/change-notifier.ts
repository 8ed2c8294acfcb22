import { once } from 'node:events';
import { qualifiedId } from 'tercet/shell';
import type { Announcement, Gateway, Notice, Site } from 'tercet/shell';
import { findResource } from '../catalog/resources.js';

export const LISTS = ['tools', 'prompts', 'resources'] as const;

/** A client that has subscribed to changes. */
export interface Subscriber {
  readonly gateway: Gateway;
  readonly lists: readonly (typeof LISTS)[number][];
  /** The resources that it subscribes to now. It must not reject. */
  uris(): readonly string[] | Promise<readonly string[]>;
  notify(method: string, params?: object): void;
  /** Absent for a 2026 client, which gets log messages only within a request. */
  log?(notice: Notice): Promise<void>;
}

/** Notifies this replica's subscribers of changes, each only of those that its caller may see. */
export class ChangeNotifier {
  private readonly subscribers = new Set<Subscriber>();

  constructor(private readonly site: Site) {}

  /** Starts to receive `ctx.changed`, and what upstreams announce, from every replica. Returns a function that stops it. */
  async start(): Promise<() => void> {
    const stops = await Promise.all([
      this.site.onAnnouncement((change) => {
        for (const subscriber of this.subscribers) void notifyOf(subscriber, change);
      }),
      this.site.onPrivateAnnouncement((what) => {
        for (const subscriber of this.subscribers) {
          if (qualifiedId(subscriber.gateway.caller) !== what.to) continue;
          void ('notice' in what ? subscriber.log?.(what.notice) : notifyOf(subscriber, what));
        }
      }),
    ]);
    return () => stops.forEach((stop) => stop());
  }

  /** Notifies the subscriber until the signal aborts, and then resolves. */
  async subscribe(subscriber: Subscriber, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const { gateway, lists } = subscriber;
    let lastView = gateway.view;
    const unsubscribe = this.site.onCatalogChange(() => {
      const [before, now] = [lastView, gateway.view];
      lastView = now;
      for (const list of lists) {
        const isSame =
          before[list].length === now[list].length &&
          before[list].every((entry, index) => entry === now[list][index]);
        if (!isSame) void notifyOf(subscriber, { list });
      }
    });
    this.subscribers.add(subscriber);
    await once(signal, 'abort');
    this.subscribers.delete(subscriber);
    unsubscribe();
  }
}

/** @param change Undefined if announcements may have been missed, so that anything may have changed. */
async function notifyOf(subscriber: Subscriber, change?: Announcement): Promise<void> {
  for (const list of subscriber.lists) {
    if (!change || ('list' in change && change.list === list))
      subscriber.notify(`notifications/${list}/list_changed`);
  }
  if (change && 'list' in change) return;
  for (const uri of await subscriber.uris()) {
    if ((!change || change.resource === uri) && findResource(subscriber.gateway.view, uri)) {
      subscriber.notify('notifications/resources/updated', { uri });
    }
  }
}

/** Keeps a client's subscriptions to mounted resources going at their upstreams, until the signal aborts. */
export class UpstreamSubscriptions {
  private readonly active = new Map<string, AbortController>();

  constructor(
    private readonly gateway: Gateway,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => void this.set([]));
  }

  async set(uris: readonly string[]): Promise<void> {
    const { gateway, active } = this;
    const wanted = new Set(this.signal.aborted ? [] : uris);
    for (const [uri, controller] of active) if (!wanted.has(uri) && active.delete(uri)) controller.abort();
    const subscribing = [...wanted].map(async (uri) => {
      const found = !active.has(uri) && findResource(gateway.view, uri);
      if (!found || !found.entry.mounted) return;
      const controller = new AbortController();
      active.set(uri, controller);
      await gateway.subscribe(found.entry.name, uri, controller.signal);
    });
    await Promise.all(subscribing);
  }
}
