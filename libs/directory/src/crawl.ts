import { z } from 'zod';
import { invalidInput, isObject, TercetError, type JsonObject } from '#core';
import { fetchJson, readDescription, skillsOf, type Fetch } from '#clients';
import { action, httpUrl, type Capability, type AgentProfile } from './agent.js';

/** What an A2A skill takes when its card gives no schema. */
export const TEXT_INPUT = {
  type: 'object',
  properties: { text: { type: 'string', description: 'The message to send.' } },
  required: ['text'],
};

const BINDINGS = ['JSONRPC', 'HTTP+JSON'];

/** The parts of a card that name its interfaces, in A2A 1.0 and in 0.3. */
const card = z.object({
  name: z.string().catch(''),
  description: z.string().optional().catch(undefined),
  supportedInterfaces: z
    .array(
      z.object({
        url: z.string(),
        protocolBinding: z.string(),
        protocolVersion: z.string().catch('1.0'),
        tenant: z.string().optional(),
      }),
    )
    .catch([]),
  url: z.string().catch(''),
  preferredTransport: z.string().catch('JSONRPC'),
  additionalInterfaces: z.array(z.object({ url: z.string(), transport: z.string() })).catch([]),
});

/**
 * Reads an agent's profile from its ANP description or its A2A card. `did` is not verified.
 * @throws TercetError `invalid_input`
 */
export async function crawl(url: string, fetch: Fetch): Promise<AgentProfile & { did?: string }> {
  try {
    const { status, body } = await fetchJson(fetch, url, {
      headers: { accept: 'application/json', 'a2a-version': '1.0' },
    });
    if (status !== 200) throw unusable(`It answered with status ${status}.`);
    if (!isObject(body)) throw unusable('It is not a JSON object.');
    const profile = Array.isArray(body.skills) ? fromCard(body) : await fromDescription(url, fetch, body);
    const capabilities = profile.capabilities.filter((one) => action.safeParse(one.action).success);
    if (capabilities.length === 0) throw unusable('It names no OpenRPC method and no A2A skill.');
    const endpoints = [profile.endpoint, ...capabilities.flatMap(({ endpoint }) => endpoint ?? [])];
    if (endpoints.some((endpoint) => httpUrl.safeParse(endpoint).error)) {
      throw unusable('It names a server that is not an http or https URL of at most 2,048 characters.');
    }
    return { ...profile, capabilities };
  } catch (error) {
    if (!(error instanceof TercetError)) throw error;
    throw invalidInput('declaration', [{ path: 'url', message: error.message.replace(/\.$/, '') }]);
  }
}

async function fromDescription(url: string, fetch: Fetch, document: JsonObject) {
  const { methods, ...about } = await readDescription(url, { fetch }, document);
  const endpoint = methods[0]?.endpoint ?? url;
  const capabilities = methods.map(({ name, description, input, output, endpoint: own }): Capability => ({
    action: name,
    description,
    input,
    output,
    endpoint: own === endpoint ? undefined : own,
  }));
  return { ...about, endpoint, protocol: 'jsonrpc' as const, capabilities };
}

function fromCard(document: JsonObject): AgentProfile {
  const { name, description, supportedInterfaces, url, preferredTransport, additionalInterfaces } =
    card.parse(document);
  const older = [{ url, transport: preferredTransport }, ...additionalInterfaces].map((one) => ({
    url: one.url,
    protocolBinding: one.transport,
    protocolVersion: '0.3',
  }));
  const chosen = [...supportedInterfaces, ...older].find(
    (one) => one.url && BINDINGS.includes(one.protocolBinding),
  );
  if (!chosen) throw unusable('The card names no JSON-RPC or HTTP+JSON interface.');
  const { url: endpoint, ...a2a } = chosen;
  // A skill with a tool behind it gets that tool's input, so what the card says of messages does not hold for it.
  const capabilities = skillsOf(document).map(({ id, description: own, tags, examples, tool }): Capability =>
    tool
      ? { action: id, description: tool.description ?? own, input: tool.inputSchema }
      : { action: id, description: own, tags, examples: [...examples], input: TEXT_INPUT },
  );
  return { name: name || endpoint, description, endpoint, protocol: 'a2a', a2a, capabilities };
}

function unusable(why: string): TercetError {
  return new TercetError('invalid_input', why);
}
