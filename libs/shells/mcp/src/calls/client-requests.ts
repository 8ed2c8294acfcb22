import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import type { Caller, Json, JsonObject, Questions } from 'tercet/shell';
import type { Service } from '../service.js';
import type { Line } from '../transport/line.js';
import type { Turn } from '../turn.js';
import { requestFor } from './questions.js';

function addressOf(caller: Caller, requestId: string): string {
  return `response ${requestId} ${caller.id}`;
}

/** Hands a client's response to the replica that sent the request. */
export async function relayResponse(
  { relay }: Service,
  { gateway }: Line,
  response: JsonObject,
): Promise<void> {
  if (typeof response.id === 'string') await relay.send(addressOf(gateway.caller, response.id), response);
}

/**
 * Puts questions to a 2025 client, one at a time, as requests on the stream of its own.
 * @returns The results by name, up to the first question that went unanswered.
 */
export async function askClient(service: Service, turn: Turn, questions: Questions): Promise<JsonObject> {
  const results: [string, Json][] = [];
  for (const [name, question] of Object.entries(questions)) {
    const response = await request(service, turn, requestFor(question));
    // An error is how a client refuses to sample. A form that it could not show can still be answered in another way.
    const result =
      response?.result ?? (response && question.kind !== 'form' ? { action: 'decline' } : undefined);
    if (result === undefined) break;
    results.push([name, result]);
  }
  return Object.fromEntries(results);
}

async function request(
  { relay, settings }: Service,
  turn: Turn,
  body: object,
): Promise<JsonObject | undefined> {
  const id = randomUUID();
  if (turn.signal.aborted || !turn.line.send({ jsonrpc: '2.0', id, ...body })) return undefined;

  const response = await new Promise<Json | undefined>((resolve) => {
    const finish = (heard?: Json) => {
      stop();
      clearTimeout(timer);
      aborting[Symbol.dispose]();
      resolve(heard);
    };
    const stop = relay.on(addressOf(turn.gateway.caller, id), finish);
    const timer = setTimeout(finish, settings.answerWait);
    const aborting = addAbortListener(turn.signal, () => finish());
  });
  if (!response) turn.notify('notifications/cancelled', { requestId: id });
  return response as JsonObject | undefined;
}
