import { http } from './gateways.js';
import { until } from './waiting.js';

/** Calls tools over ANP, the plainest shell, for tests of what lies below the shells. */
export function callerOf(gateway, key) {
  const send = (method, params = {}, headers = {}) =>
    http(`${gateway.url}/anp/rpc`, { key, headers, body: { jsonrpc: '2.0', id: 1, method, params } });

  /** The result, or `{ error: { code, message } }` with Tercet's own code. */
  const call = async (method, params, headers) => {
    const { result, error } = (await send(method, params, headers)).body;
    return error ? { error: { code: error.data.code, message: error.message } } : result;
  };

  const task = (task_id) => call('task_get', { task_id });

  /** The task once it is in one of the states. */
  const reaches = (task_id, ...states) =>
    until(async () => {
      const found = await task(task_id);
      if (!states.includes(found.state)) throw new Error(JSON.stringify(found));
      return found;
    });

  return {
    send,
    call,
    task,
    reaches,
    final: (id) => reaches(id, 'completed', 'failed', 'canceled', 'rejected'),
  };
}
