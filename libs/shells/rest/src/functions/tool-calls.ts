import { checkBatch, handleOf, json, parseJson, TercetError } from 'tercet/shell';
import type { Gateway, Json, Limits, Reply, ShellRequest } from 'tercet/shell';
import { withOwnFieldNames } from './field-names.js';
import { textOf, type Answer, type Format, type ModelCall } from './format.js';
import { FORMATS, formatOf } from './formats.js';

/** Runs the calls of a model's turn side by side, and answers with the messages to send back to it. */
export async function runToolCalls(request: ShellRequest, limits: Limits): Promise<Reply> {
  const format = formatOf(request);
  const calls = callsIn(request.json(), format);
  if (calls.length === 0) return json([]);
  checkBatch(calls, limits);
  const answers = calls.map((call, index) => run(call, format, request.gateway.inBatch(index), limits));
  return json(format.messagesFor(await Promise.all(answers)));
}

/** Another vendor's turn must not pass for one without calls, which would end the caller's loop in silence. */
function callsIn(body: Json, format: Format): ModelCall[] {
  const hasName = (calls?: ModelCall[]) => calls?.some(({ name }) => typeof name === 'string');
  const calls = format.callsIn(body);
  if (calls && hasName(calls)) return calls;
  const [other] = Object.entries(FORMATS).find(([, each]) => hasName(each.callsIn(body))) ?? [];
  if (calls && !other) return calls;
  const hint = other ? ` It looks like format=${other}.` : '';
  throw new TercetError('invalid_request', `The body must be ${format.takes}.${hint}`);
}

async function run(call: ModelCall, format: Format, gateway: Gateway, limits: Limits): Promise<Answer> {
  try {
    const name = textOf(call.name);
    const tool = format.toolOf?.(name) ?? name;
    const given = call.inputText?.trim() ? parseJson(call.inputText, limits) : call.input;
    const input = withOwnFieldNames(given, gateway.view.find(tool), format.fieldName);
    const outcome = await gateway.call({ tool, input });
    if (outcome.type === 'result') return { call, result: outcome.result };
    if (outcome.type === 'failure') return { call, error: outcome.error };
    const value = handleOf(outcome.task);
    return { call, result: { value, text: JSON.stringify(value), parts: [] } };
  } catch (error) {
    return { call, error: gateway.disclose(error) };
  }
}
