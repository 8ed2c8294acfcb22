import { resolve } from 'node:path';
import { loadMcp } from '#clients';
import { bareCaller } from '#core';
import type { Adapter, AdapterContext } from '../../adapter.js';
import { sessionsOf } from '../../stored-sessions.js';
import { listAll } from './listing.js';

export async function open(context: AdapterContext): Promise<Adapter> {
  const { McpCalls, McpClient } = await loadMcp();
  const { settings, http, folder, maxBytes, bus, onOutput, onListChanged, onDisconnect } = context;
  const { mcp, command = '', args = [], env = {}, cwd = '.' } = settings;
  const target = mcp
    ? { url: new URL(mcp), request: http.request, maxBytes }
    : { command: { command, args, env, cwd: resolve(folder, cwd) }, onOutput, maxBytes };
  const client = new McpClient(target, {
    interactive: true,
    sessions: sessionsOf(context),
    onListChanged,
    onDisconnect,
    announce: context.announce,
    redact: context.redact,
  });
  const calls = new McpCalls(client, bus);
  return {
    list: () => listAll(client, calls, context),
    sessions: () => client.sessions?.report(),
    endSessionOf: (caller) => client.endSessionOf(bareCaller(caller)),
    hasOpenCalls: () => calls.hasOpenCalls,
    close: () => Promise.all([client.close(), calls.close()]),
  };
}
