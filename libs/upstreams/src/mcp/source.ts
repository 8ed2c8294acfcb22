import { resolve } from 'node:path';
import { loadMcp } from '#remote';
import type { Link, Source } from '../source.js';
import { offersOf } from './offers.js';

export async function openMcp(link: Link): Promise<Source> {
  const { McpCalls, McpClient } = await loadMcp();
  const { settings, credentials, folder, maxBytes } = link;
  const { mcp, command = '', args = [], env = {}, cwd = '.' } = settings;
  const target = mcp
    ? { url: new URL(mcp), send: credentials.request }
    : { command: { command, args, env, cwd: resolve(folder, cwd) }, onNoise: link.note };
  const client = new McpClient({ ...target, maxBytes }, link);
  const calls = new McpCalls(client, link.bus);
  return {
    list: () => offersOf(client, calls),
    close: () => Promise.all([client.close(), calls.close()]),
  };
}
