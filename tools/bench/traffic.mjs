/**
 * A kind of traffic takes a server's client and its setup, does any handshake, and gives the exchanges that make
 * up one operation: one for a call, and one a page for a listing.
 */
import { rpc, UNIQUE } from './clients/exchange.mjs';
import { lookUp, toolName, UPSTREAM } from './workload.mjs';

const MCP_2025 = '2025-11-25';
const MCP_2026 = '2026-07-28';
const accept = 'application/json, text/event-stream';
const clientInfo = { name: 'bench', version: '1.0.0' };

const itemAt = (index) => ({ sku: `A-${String(index).padStart(6, '0')}`, count: 3 });
const ITEM_BYTES = JSON.stringify(itemAt(0)).length + 1;

/** Unless another is `called`, it is the last tool, so that a server that searches a list pays for it. */
export function callOf({ tools, called, upstream, bytes = 16, objects }) {
  const query = 'q'.repeat(objects ? 16 : bytes);
  const items = objects && Array.from({ length: Math.ceil(bytes / ITEM_BYTES) }, (_, index) => itemAt(index));
  // A handler cannot have run without the first of these in the answer, and it is not in the request.
  const expect = [lookUp({ query, limit: 7 }), ...(items ? [items.at(-1).sku] : [])];
  const name = called ?? (upstream ? `${UPSTREAM}_` : '') + toolName(tools - 1);
  return { name, input: { query, limit: 7, items }, expect };
}

const initialize = {
  path: '/mcp',
  headers: { accept },
  body: rpc('initialize', { protocolVersion: MCP_2025, capabilities: {}, clientInfo }),
  expect: ['"serverInfo"'],
};

/** Each era gives a function that makes an exchange of a method and its parameters. */
const eras = {
  /** No handshake, for the floors. */
  bare: () => (method, params) => ({ path: '/mcp', body: rpc(method, params) }),

  async 2025(client) {
    const opened = await client.send(initialize);
    const session = opened.headers['mcp-session-id'];
    const headers = {
      accept,
      'mcp-protocol-version': MCP_2025,
      ...(session && { 'mcp-session-id': session }),
    };
    await client.send({
      path: '/mcp',
      headers,
      body: '{"jsonrpc":"2.0","method":"notifications/initialized"}',
      status: 202,
    });
    return (method, params) => ({ path: '/mcp', headers, body: rpc(method, params) });
  },

  2026: () => (method, params) => ({
    path: '/mcp',
    headers: {
      accept,
      'mcp-protocol-version': MCP_2026,
      'mcp-method': method,
      ...(params.name && { 'mcp-name': params.name }),
    },
    body: rpc(method, {
      ...params,
      _meta: {
        'io.modelcontextprotocol/protocolVersion': MCP_2026,
        'io.modelcontextprotocol/clientCapabilities': {},
        'io.modelcontextprotocol/clientInfo': clientInfo,
      },
    }),
  }),
};

export const mcpCall = (era) => async (client, setup) => {
  const { name, input, expect } = callOf(setup);
  const exchange = await eras[era](client);
  return [{ ...exchange('tools/call', { name, arguments: input }), expect }];
};

export const mcpList = (era) => async (client, setup) => {
  const exchange = await eras[era](client);
  const pages = [];
  const names = new Set();
  let cursor;
  do {
    const page = exchange('tools/list', { cursor });
    const { result } = JSON.parse((await client.send({ ...page, expect: ['"tools"'] })).text);
    for (const { name } of result.tools) names.add(name);
    pages.push({ ...page, expect: [result.tools[0], result.tools.at(-1)].map(({ name }) => `"${name}"`) });
    cursor = result.nextCursor;
  } while (cursor);

  for (let index = 0; index < setup.tools; index++) {
    if (!names.has(toolName(index))) throw new Error(`The listing lacks ${toolName(index)}.`);
  }
  return pages;
};

const a2a = (method, params, ...expect) => ({
  path: '/a2a',
  headers: { 'a2a-version': '1.0' },
  body: rpc(method, params),
  expect,
});

/** `form` is a text that only the wanted kind of answer holds. */
const a2aSend = (form) => (_client, setup) => {
  const { name, input, expect } = callOf(setup);
  const message = { messageId: `m${UNIQUE}`, role: 'ROLE_USER', parts: [{ data: { skill: name, input } }] };
  return [a2a('SendMessage', { message }, form, ...expect)];
};

export const a2aMessage = a2aSend('"result":{"message":');
export const a2aTask = a2aSend('"TASK_STATE_COMPLETED"');

export const anp = (method, params, ...expect) => ({ path: '/anp/rpc', body: rpc(method, params), expect });

export const anpCall = (_client, setup) => {
  const { name, input, expect } = callOf(setup);
  return [anp(name, input, ...expect)];
};

export const restCall = (_client, setup) => {
  const { name, input, expect } = callOf(setup);
  return [{ path: `/api/tools/${name}`, body: JSON.stringify(input), expect }];
};

export const restEvents = (id) => ({ path: `/api/tasks/${id}/events` });
export const a2aEvents = (id) => a2a('SubscribeToTask', { id });
