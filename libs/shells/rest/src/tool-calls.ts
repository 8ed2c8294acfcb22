import { z } from 'zod';
import { checkBatch, FUNCTION_FORMATS, handleOf, json, parseJson, queryOf } from 'tercet/shell';
import { restoreFieldNames, TercetError } from 'tercet/shell';
import type { CallResult, Gateway, Json, Limits, ModelCall, Reply } from 'tercet/shell';
import type { ShellRequest, VendorFormat } from 'tercet/shell';

const query = z.object({
  format: z.enum(Object.keys(FUNCTION_FORMATS) as (keyof typeof FUNCTION_FORMATS)[]),
});

export function formatOf(request: ShellRequest): VendorFormat {
  return FUNCTION_FORMATS[queryOf(request, query).format];
}

/** Runs the calls of a model's turn concurrently, and replies with the messages to send back to it. */
export async function runToolCalls(request: ShellRequest, limits: Limits): Promise<Reply> {
  const format = formatOf(request);
  const calls = requireCalls(request.json(), format);
  if (calls.length === 0) return json([]);
  checkBatch(calls, limits);
  const results = calls.map((call, index) => runCall(call, format, request.gateway.inBatch(index), limits));
  return json(format.toMessages(await Promise.all(results)));
}

/** Another vendor's turn is refused. Taking it for a turn without calls would silently end the caller's loop. */
function requireCalls(body: Json, format: VendorFormat): ModelCall[] {
  const hasName = (calls?: ModelCall[]) => calls?.some(({ name }) => typeof name === 'string');
  const calls = format.parseCalls(body);
  if (calls && hasName(calls)) return calls;
  const [other] = Object.entries(FUNCTION_FORMATS).find(([, each]) => hasName(each.parseCalls(body))) ?? [];
  if (calls && !other) return calls;
  const hint = other ? ` It looks like format=${other}.` : '';
  throw new TercetError('invalid_request', `The body must be ${format.expectedBody}.${hint}`);
}

async function runCall(
  call: ModelCall,
  format: VendorFormat,
  gateway: Gateway,
  limits: Limits,
): Promise<CallResult> {
  try {
    const name = typeof call.name === 'string' ? call.name : '';
    const tool = format.toolNameOf?.(name) ?? name;
    const given = call.inputText?.trim() ? parseJson(call.inputText, limits) : call.input;
    const input = restoreFieldNames(given, gateway.view.find(tool), format.fieldName);
    const outcome = await gateway.call({ tool, input });
    if (outcome.type === 'result') return { call, result: outcome.result };
    if (outcome.type === 'failure') return { call, error: outcome.error };
    const value = handleOf(outcome.task);
    return { call, result: { value, text: JSON.stringify(value), parts: [] } };
  } catch (error) {
    return { call, error: gateway.disclose(error) };
  }
}
