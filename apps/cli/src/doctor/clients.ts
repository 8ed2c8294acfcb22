import { Client as McpClient, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { isObject, type Json } from '#core';
import { A2aAgent, AgentError, AnpClient, readDescription, skillsOf, type A2aTurn } from '#remote';
import type { Site } from './site.js';
import { overTaskTools, type Client, type Standing } from './trial.js';

/* Each starts from what a stranger would be given, and follows what the gateway advertises from there. */

export async function mcpClient({ publicUrl, fetch }: Site): Promise<Client> {
  const client = new McpClient(
    { name: 'tercet-doctor', version: '1' },
    { versionNegotiation: { mode: 'auto' } },
  );
  await client.connect(new StreamableHTTPClientTransport(new URL(`${publicUrl}/mcp`), { fetch }));
  const { tools } = await client.listTools();
  return overTaskTools(
    tools.map(({ name }) => name),
    async (name, input) => {
      const { isError, content, structuredContent, _meta } = await client.callTool({
        name,
        arguments: input,
      });
      if (!isError) return structuredContent as Json;
      const message = content.flatMap((block) => (block.type === 'text' ? block.text : [])).join(' ');
      throw new AgentError(message, { data: _meta?.['tercet/error'] });
    },
  );
}

export async function a2aClient(site: Site): Promise<Client> {
  const card = await site.read('/.well-known/agent-card.json', { 'A2A-Version': '1.0' });
  const agent = await A2aAgent.fromCard(card, site.fetch);
  return {
    tools: skillsOf(card).map(({ id }) => id),
    call: async (skill, input) => standingOf(await agent.send({ data: { skill, input } })),
    get: async (id) => standingOf(await agent.get(id)),
    cancel: (id) => agent.cancel(id),
  };
}

function standingOf({ state, taskId, note, noteData }: A2aTurn): Standing {
  if (['failed', 'rejected', 'canceled'].includes(state))
    throw new AgentError(note, { data: isObject(noteData) && noteData.error });
  return { state, task_id: taskId };
}

/** @param didPath Where the DID document should be, from the root. */
export async function anpClient(site: Site, didPath: string | undefined): Promise<Client> {
  const { fetch, publicUrl, prefix } = site;
  const path = '/anp/ad.json';
  const { did, methods } = await readDescription(publicUrl + path, { fetch }, await site.read(path));
  if (didPath?.startsWith(`${prefix}/`) && (await site.read(didPath.slice(prefix.length))).id !== did)
    throw new Error(`The document at ${didPath} is not that of ${did ?? 'this gateway'}.`);

  const client = new AnpClient(methods[0]?.endpoint ?? `${publicUrl}/anp/rpc`, { fetch });
  return overTaskTools(
    methods.map(({ name }) => name),
    (tool, input) => client.call(tool, input),
  );
}
