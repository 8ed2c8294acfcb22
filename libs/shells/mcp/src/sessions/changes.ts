import { once } from 'node:events';
import type { Announcement, Gateway, Site } from 'tercet/shell';
import { resourceAt } from '../catalog/resources.js';

export const LISTS = ['tools', 'prompts', 'resources'] as const;

/** A client that wants to hear of changes. */
export interface Subscriber {
  readonly gateway: Gateway;
  readonly lists: readonly (typeof LISTS)[number][];
  /** The resources that it follows now. It must not reject. */
  uris(): readonly string[] | Promise<readonly string[]>;
  notify(method: string, params?: object): void;
}

/** Tells this replica's subscribers of changes, each only of what its caller may see. */
export class Changes {
  private readonly subscribers = new Set<Subscriber>();

  constructor(private readonly site: Site) {}

  /** Starts to hear announcements. Returns the way to stop. */
  open(): Promise<() => void> {
    return this.site.onAnnouncement((what) => {
      for (const subscriber of this.subscribers) void tell(subscriber, what);
    });
  }

  /** Resolves when the signal aborts. */
  async follow(subscriber: Subscriber, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const { gateway, lists } = subscriber;
    let seen = gateway.view;
    const stop = this.site.onCatalogChange(() => {
      const [before, now] = [seen, gateway.view];
      seen = now;
      for (const list of lists) {
        const isSame =
          before[list].length === now[list].length &&
          before[list].every((entry, at) => entry === now[list][at]);
        if (!isSame) void tell(subscriber, { list });
      }
    });
    this.subscribers.add(subscriber);
    await once(signal, 'abort');
    this.subscribers.delete(subscriber);
    stop();
  }
}

/** @param what Nothing, when announcements may have been missed. Then anything may have changed. */
async function tell(subscriber: Subscriber, what?: Announcement): Promise<void> {
  for (const list of subscriber.lists) {
    if (!what || ('list' in what && what.list === list))
      subscriber.notify(`notifications/${list}/list_changed`);
  }
  if (what && 'list' in what) return;
  for (const uri of await subscriber.uris()) {
    if ((!what || what.resource === uri) && resourceAt(subscriber.gateway.view, uri)) {
      subscriber.notify('notifications/resources/updated', { uri });
    }
  }
}
