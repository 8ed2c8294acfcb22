import { z } from 'zod';
import { TercetError } from 'tercet/shell';
import { resourceAt } from '../catalog/resources.js';
import { logLevel } from '../envelope.js';
import { method, type Methods } from '../method.js';
import { MOST_SUBSCRIPTIONS } from '../protocol.js';
import type { Service } from '../service.js';
import { LISTS } from '../sessions/changes.js';
import { DEFAULT_PREFERENCES, type Preferences } from '../sessions/preferences.js';
import type { Session } from '../sessions/sessions.js';
import type { Line } from '../transport/line.js';
import type { Turn } from '../turn.js';
import { unknownResource } from './resources.js';

/** What a 2025 client sets once for its session, and a 2026 client says in each request. */
export function sessionMethods({ preferences }: Service): Methods {
  async function change({ line: { session } }: Turn, amend: (current: Preferences) => Partial<Preferences>) {
    if (!session)
      throw new TercetError(
        'invalid_request',
        'This needs the Mcp-Session-Id that "initialize" answers with.',
      );
    await preferences.change(session, amend);
    return {};
  }
  const params = z.object({ uri: z.string() });

  return {
    'logging/setLevel': method({
      only: 'legacy',
      params: z.object({ level: logLevel }),
      answer: ({ level }, turn) => change(turn, () => ({ level })),
    }),

    'resources/subscribe': method({
      only: 'legacy',
      params,
      answer({ uri }, turn) {
        if (!resourceAt(turn.gateway.view, uri)) throw unknownResource(uri, turn);
        return change(turn, (current) => {
          const subscriptions = [...new Set(current.subscriptions).add(uri)];
          if (subscriptions.length <= MOST_SUBSCRIPTIONS) return { subscriptions };
          throw new TercetError(
            'quota_exceeded',
            `A session may follow at most ${MOST_SUBSCRIPTIONS} resources.`,
          );
        });
      },
    }),

    'resources/unsubscribe': method({
      only: 'legacy',
      params,
      answer: ({ uri }, turn) =>
        change(turn, ({ subscriptions }) => ({
          subscriptions: subscriptions.filter((other) => other !== uri),
        })),
    }),
  };
}

/** Sends a 2025 session its change notifications, until the line's signal. */
export async function followSession(
  { changes, preferences }: Service,
  session: Session,
  line: Line,
): Promise<void> {
  // Read on first need, and again after any replica has changed them.
  let known: Promise<Preferences> | undefined;
  const forget = () => {
    known = undefined;
    return DEFAULT_PREFERENCES;
  };
  const stop = preferences.onChange(session, forget);
  await changes.follow(
    {
      gateway: line.gateway,
      lists: LISTS,
      uris: async () => (await (known ??= preferences.read(session).catch(forget))).subscriptions,
      notify: (name, params) => line.send({ jsonrpc: '2.0', method: name, params }),
    },
    line.signal,
  );
  stop();
}
