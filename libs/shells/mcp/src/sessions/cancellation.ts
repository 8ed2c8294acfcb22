import { isObject, type Json } from 'tercet/shell';
import type { Method } from '../method.js';
import type { Service } from '../service.js';
import type { Line } from '../transport/line.js';
import type { Session } from './sessions.js';

/** Request ids are unique only within a session. A 2026 client on HTTP has none, and cancels by hanging up. */
function addressOf(session: Session, requestId: string | number): string {
  return `cancel ${session.id} ${typeof requestId} ${requestId}`;
}

/** The method, open to `notifications/cancelled` from any replica for as long as it runs. */
export function cancelable({ relay }: Service, method: Method): Method {
  return {
    ...method,
    answer(params, turn) {
      const { session } = turn.line;
      if (!session) return method.answer(params, turn);
      const stop = relay.on(addressOf(session, turn.id), () => turn.cancel());
      const answering = Promise.resolve(method.answer(params, turn));
      answering.then(stop, stop);
      return answering;
    },
  };
}

export async function cancelRequest(
  { relay }: Service,
  { session }: Line,
  params: Json | undefined,
): Promise<void> {
  const id = isObject(params) ? params.requestId : undefined;
  if (session && (typeof id === 'string' || typeof id === 'number')) await relay.send(addressOf(session, id));
}
