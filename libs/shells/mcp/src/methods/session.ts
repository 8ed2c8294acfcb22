import { z } from 'zod';
import { TercetError, type Notice } from 'tercet/shell';
import { findResource } from '../catalog/resources.js';
import { logLevel } from '../envelope.js';
import { defineMethod, type Methods } from '../method.js';
import { isAtLeast, MAX_SUBSCRIPTIONS } from '../protocol.js';
import type { RequestContext } from '../request-context.js';
import type { ServerState } from '../server.js';
import { LISTS, UpstreamSubscriptions } from '../sessions/change-notifier.js';
import { DEFAULT_PREFERENCES, type Preferences } from '../sessions/preferences.js';
import type { McpSession } from '../sessions/session.js';
import type { Channel } from '../transport/channel.js';
import { unknownResource } from './resources.js';

/** The replica that has a session's stream keeps its subscriptions going, and takes a new one over within this time. */
const HANDOVER_MS = 5000;

const uriParams = z.object({ uri: z.string() });

/** A 2025 client sets these once for its session. A 2026 client states them in each request. */
export const sessionMethods: Methods = {
  'logging/setLevel': defineMethod({
    era: 'legacy',
    params: z.object({ level: logLevel }),
    handle: ({ level }, context) => updatePreferences(context, () => ({ level })),
  }),

  'resources/subscribe': defineMethod({
    era: 'legacy',
    params: uriParams,
    async handle({ uri }, context) {
      const found = findResource(context.gateway.view, uri);
      if (!found) throw unknownResource(uri, context);
      await updatePreferences(context, (current) => {
        const subscriptions = [...new Set(current.subscriptions).add(uri)];
        if (subscriptions.length <= MAX_SUBSCRIPTIONS) return { subscriptions };
        throw new TercetError(
          'quota_exceeded',
          `A session may follow at most ${MAX_SUBSCRIPTIONS} resources.`,
        );
      });
      await context.gateway.subscribe(found.entry.name, uri, AbortSignal.timeout(HANDOVER_MS));
      return {};
    },
  }),

  'resources/unsubscribe': defineMethod({
    era: 'legacy',
    params: uriParams,
    handle: ({ uri }, context) =>
      updatePreferences(context, ({ subscriptions }) => ({
        subscriptions: subscriptions.filter((other) => other !== uri),
      })),
  }),
};

async function updatePreferences(
  { server, channel: { session } }: RequestContext,
  change: (current: Preferences) => Partial<Preferences>,
) {
  if (!session)
    throw new TercetError('invalid_request', 'This needs the Mcp-Session-Id that "initialize" answers with.');
  await server.preferences.update(session, change);
  return {};
}

/** Sends a 2025 session its change notifications, until the channel's signal aborts. */
export async function streamSessionChanges(
  { notifier, preferences }: ServerState,
  session: McpSession,
  channel: Channel,
): Promise<void> {
  // Read when first needed, and again after any replica has changed them.
  let cached: Promise<Preferences> | undefined;
  const invalidate = () => {
    cached = undefined;
    return DEFAULT_PREFERENCES;
  };
  const current = () => (cached ??= preferences.get(session).catch(invalidate));
  const uris = async () => (await current()).subscriptions;
  const notify = (method: string, params?: object) => channel.send({ jsonrpc: '2.0', method, params });

  const { gateway, signal } = channel;
  const atUpstreams = new UpstreamSubscriptions(gateway, signal);
  const refresh = () => {
    invalidate();
    if (gateway.view.resources.some(({ mounted }) => mounted))
      void uris().then((all) => atUpstreams.set(all));
  };
  refresh();
  const unsubscribe = preferences.onChange(session, refresh);
  const log = async (notice: Notice) => {
    if (isAtLeast(notice.level, (await current()).level)) notify('notifications/message', notice);
  };
  await notifier.subscribe({ gateway, lists: LISTS, uris, notify, log }, signal);
  unsubscribe();
}
