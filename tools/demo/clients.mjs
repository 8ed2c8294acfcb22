import { Task } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const fetchWith = (key) => (url, init) => {
  const headers = new Headers(init?.headers);
  headers.set('authorization', `Bearer ${key}`);
  return fetch(url, { ...init, headers });
};

export async function callOverMcp(url, key, name, input) {
  const client = new Client({ name: 'demo', version: '1.0.0' }, { versionNegotiation: { mode: 'auto' } });
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { fetch: fetchWith(key) }));
  const { structuredContent } = await client.callTool({ name, arguments: input });
  await client.close();
  return structuredContent;
}

export async function taskOverA2a(url, key, id) {
  const transports = [new JsonRpcTransportFactory({ fetchImpl: fetchWith(key) })];
  const client = await new ClientFactory({ transports }).createFromUrl(url);
  return Task.toJSON(await client.getTask({ id }));
}

/** A plain JSON-RPC client, which learns where to send its request from the agent's description. */
export async function callOverAnp(url, key, method, params) {
  const { interfaces } = await (await fetch(new URL('/anp/ad.json', url))).json();
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
  return (await fetchWith(key)(interfaces[0].content.servers[0].url, { method: 'POST', body })).json();
}
