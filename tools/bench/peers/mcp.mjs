import { z } from 'zod';
import { inputSchema, lookUp, tools, zodInput } from '../workload.mjs';

export const info = { name: 'bench', version: '1.0.0' };
export const capabilities = { tools: {} };
export const parameters = zodInput(z);
export const list = { tools: tools.map((tool) => ({ ...tool, inputSchema })) };

/** A structured result is also sent as text, as the specification advises and Tercet does. */
export function answer(input) {
  const result = lookUp(input);
  return typeof result === 'string'
    ? { content: [{ type: 'text', text: result }] }
    : { content: [{ type: 'text', text: JSON.stringify(result) }], structuredContent: result };
}

const names = new Set(tools.map(({ name }) => name));

export function call({ params }) {
  if (!names.has(params.name)) throw new Error(`No tool is named ${params.name}.`);
  return answer(parameters.parse(params.arguments));
}

const methods = {
  initialize: () => ({ protocolVersion: '2025-11-25', capabilities, serverInfo: info }),
  ping: () => ({}),
  'tools/list': () => list,
  'tools/call': call,
};

/** The least that a server can do, for the floors and the upstream. */
export function respond(message) {
  const { id, method } = message;
  return Object.hasOwn(methods, method)
    ? { jsonrpc: '2.0', id, result: methods[method](message) }
    : { jsonrpc: '2.0', id, error: { code: -32601, message: 'Method not found' } };
}
