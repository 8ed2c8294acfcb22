/**
 * A kind of traffic takes a started server and its setup, does any handshake, and gives the exchanges that make
 * up one operation: one for a call, and one a page for a listing.
 */
import { rpc, send, UNIQUE } from './client.mjs';
import { lookUp, toolName } from './workload.mjs';

const MCP_2025 = '2025-11-25';
const MCP_2026 = '2026-07-28';
const accept = 'application/json, text/event-stream';
const clientInfo = { name: 'bench', version: '1.0.0' };

export const INITIALIZE = { protocolVersion: MCP_2025, capabilities: {}, clientInfo };

/** The last tool, so that a server that searches a list pays for it. */
export function callOf({ tools, queryBytes = 16 }) {
  const input = { query: 'q'.repeat(queryBytes), limit: 7 };
  // A handler cannot have run without this text in the answer, and it is not in the request.
  return { name: toolName(tools - 1), input, answer: lookUp(input).slice(0, 64) };
}

/** Each era gives a function that makes an exchange of a method and its parameters. */
export const eras = {
  /** No handshake, for the floors. */
  bare: () => (method, params) => ({ path: '/mcp', body: rpc(method, params) }),

  async 2025(target) {
    const opened = await send(target, {
      path: '/mcp',
      headers: { accept },
      body: rpc('initialize', INITIALIZE),
    });
    const session = opened.headers['mcp-session-id'];
    const headers = {
      accept,
      'mcp-protocol-version': MCP_2025,
      ...(session && { 'mcp-session-id': session }),
    };
    await send(target, {
      path: '/mcp',
      headers,
      body: '{"jsonrpc":"2.0","method":"notifications/initialized"}',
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

export const mcpCall = (era) => async (target, setup) => {
  const { name, input, answer } = callOf(setup);
  const exchange = await eras[era](target);
  return [{ ...exchange('tools/call', { name, arguments: input }), expect: [answer] }];
};

export const mcpList = (era) => async (target, setup) => {
  const exchange = await eras[era](target);
  const pages = [];
  const names = new Set();
  let cursor;
  do {
    const page = exchange('tools/list', { cursor });
    const { result } = await send(target, { ...page, expect: ['"tools"'] });
    for (const { name } of result.tools) names.add(name);
    pages.push({ ...page, expect: [result.tools[0], result.tools.at(-1)].map(({ name }) => `"${name}"`) });
    cursor = result.nextCursor;
  } while (cursor);

  for (let index = 0; index < setup.tools; index++) {
    if (!names.has(toolName(index))) throw new Error(`The listing lacks ${toolName(index)}.`);
  }
  return pages;
};

/** `form` is a text that only the wanted kind of answer holds. */
export const a2aSend = (form) => (_target, setup) => {
  const { name, input, answer } = callOf(setup);
  const message = { messageId: `m${UNIQUE}`, role: 'ROLE_USER', parts: [{ data: { skill: name, input } }] };
  const body = rpc('SendMessage', { message });
  return [{ path: '/a2a', headers: { 'a2a-version': '1.0' }, body, expect: [form, answer] }];
};

export const anp = (method, params, ...expect) => ({ path: '/anp/rpc', body: rpc(method, params), expect });

export const anpCall = (_target, setup) => {
  const { name, input, answer } = callOf(setup);
  return [anp(name, input, answer)];
};

export const restCall = (_target, setup) => {
  const { name, input, answer } = callOf(setup);
  return [{ path: `/api/tools/${name}`, body: JSON.stringify(input), expect: [answer] }];
};
