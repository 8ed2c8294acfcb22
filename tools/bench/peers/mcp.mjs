import { createServer } from 'node:http';
import { z } from 'zod';
import { inputSchema, lookUp, setup, tools, zodInput } from '../workload.mjs';

export const info = { name: 'bench', version: '1.0.0' };
export const parameters = zodInput(z);
export const list = { tools: tools.map((tool) => ({ ...tool, inputSchema })) };

export const answer = (input) => ({ content: [{ type: 'text', text: lookUp(input) }] });

const names = new Set(tools.map(({ name }) => name));

export function call({ params }) {
  if (!names.has(params.name)) throw new Error(`No tool is named ${params.name}.`);
  return answer(parameters.parse(params.arguments));
}

/** The least that a server can do, for the floors. */
export function respond(message) {
  return { jsonrpc: '2.0', id: message.id, result: message.method === 'tools/list' ? list : call(message) };
}

/** Bare node:http with the body parsed beforehand, which is the cheapest way into either SDK. */
export function serve(handle) {
  createServer((request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => handle(request, response, JSON.parse(Buffer.concat(chunks).toString())));
  }).listen(setup.port, '127.0.0.1');
}
