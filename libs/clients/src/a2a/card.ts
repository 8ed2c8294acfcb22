import { z } from 'zod';
import { isObject, objectsOf, withDoubles, type JsonObject, type JsonSchema } from '#core';
import { OutboundError } from '#outbound';
import { statusError, TransportError } from '../errors.js';
import { fetchJson, type Fetch } from '../http.js';

/*
 * This does not use the SDK's card resolver, which tries one path only and reports a status only in an error's text.
 * Reading a card also should not load the SDK.
 */

export interface A2aSkill {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly tags?: string[];
  readonly examples: readonly string[];
  /** The tool behind the skill, if the card describes it in an extension, as a Tercet gateway's does. */
  readonly tool?: {
    /** Without the instructions for sending a message that the skill's own description has. */
    readonly description?: string;
    readonly inputSchema: JsonSchema;
    readonly outputSchema?: JsonSchema;
  };
}

const CARD_PATHS = ['.well-known/agent-card.json', '.well-known/agent.json'];

const BINDINGS: [spelling: RegExp, binding: string][] = [
  [/^(?:json[-_ ]?rpc.*|https?)$/i, 'JSONRPC'],
  [/^(?:http.json|rest)$/i, 'HTTP+JSON'],
];

const text = z.string().optional().catch(undefined);
const schema = z.custom<JsonSchema>(isObject);
const skill = z.object({
  id: z
    .union([z.string(), z.number().transform(String)])
    .optional()
    .catch(undefined),
  name: text,
  description: text,
  tags: z.array(z.string()).optional().catch(undefined),
  examples: z.array(z.string()).catch([]),
});
const tool = z.object({
  description: text,
  inputSchema: schema,
  outputSchema: schema.optional().catch(undefined),
});
const capabilities = z.object({ extensions: z.array(z.object({ params: z.unknown().optional() })) });

/**
 * Reads an agent's card, in whichever version the agent serves.
 * @param url The card itself if it ends in `.json`, or in `card` and any version. Otherwise it is the base of the
 * well-known paths, which keep its query.
 */
export async function readCard(url: string, fetch: Fetch): Promise<JsonObject> {
  const given = new URL(url);
  const base = new URL(given.pathname.replace(/\/*$/, '/'), given);
  const wellKnown = [base, base.origin].flatMap((root) =>
    CARD_PATHS.map((path) => new URL(path + given.search, root).href),
  );
  // Hosted agents have their card at a path of their own, such as /v1/card or /agentCard/v1.0.
  const isCard = /card(?:\/v?[\d.]+)?$/i.test(given.pathname);
  const candidates = new Set(
    given.pathname.endsWith('.json') ? [url] : isCard ? [url, ...wellKnown] : wellKnown,
  );
  // A server answers a path that it lacks in many ways: with its home page, a redirect to sign in, or 403.
  let failure: TransportError | undefined;
  for (const candidate of candidates) {
    try {
      const { status, body } = await fetchJson(fetch, candidate, { headers: { 'A2A-Version': '1.0' } });
      if (status === 200 && isObject(body) && looksLikeCard(body)) return withDoubles(body);
      if (status === 200) failure ??= new TransportError('The answer is not an agent card.', false);
      else if (status !== 404 && status !== 405) failure ??= statusError(status);
      // The card may be there when the server has recovered, and one at a later path may be another agent's.
      if (status >= 500 || status === 401) break;
    } catch (error) {
      const isRedirect =
        error instanceof TransportError &&
        error.cause instanceof OutboundError &&
        error.cause.reason === 'redirect';
      if (!isRedirect) throw error;
      failure ??= error;
    }
  }
  throw failure ?? new TransportError('The server has no agent card.', false);
}

function looksLikeCard({ skills, name, url, supportedInterfaces, capabilities }: JsonObject): boolean {
  return (
    Array.isArray(skills) ||
    (typeof name === 'string' && (url ?? supportedInterfaces ?? capabilities) !== undefined)
  );
}

export interface A2aInterface extends JsonObject {
  readonly url: string;
  readonly protocolBinding: string;
  readonly protocolVersion: string;
  readonly tenant: string;
}

/**
 * How to call an agent, read from whatever its card has of any version. Where the version is only inferred from the
 * card's form, there is a second entry with the other one.
 * @param fallbackUrl For a card that names no URL.
 */
export function interfacesOf(card: JsonObject, fallbackUrl?: string): A2aInterface[] {
  const { supportedInterfaces, additionalInterfaces, url, preferredTransport } = card;
  const modern = objectsOf(supportedInterfaces);
  const legacy: JsonObject[] = [{ url, transport: preferredTransport }, ...objectsOf(additionalInterfaces)];
  const usable = (modern.length > 0 ? modern : legacy).flatMap((given) => {
    const binding = text.parse(given.protocolBinding ?? given.transport) ?? 'JSONRPC';
    const protocolBinding = BINDINGS.find(([spelling]) => spelling.test(binding))?.[1];
    const address = [text.parse(given.url), fallbackUrl].find(Boolean);
    if (!protocolBinding || !address) return [];
    const stated = text.parse(given.protocolVersion);
    const version = stated ?? text.parse(card.protocolVersion) ?? (modern.length > 0 ? '1.0' : '0.3');
    // 0.2 has the same methods as 0.3.
    const protocolVersion = /^v?[1-9]/.test(version) ? '1.0' : '0.3';
    return { url: address, protocolBinding, protocolVersion, tenant: text.parse(given.tenant) ?? '', stated };
  });
  const ofFirstBinding = usable.filter(
    ({ protocolBinding }) => protocolBinding === usable[0]?.protocolBinding,
  );
  const chosen = ofFirstBinding.find(({ protocolVersion }) => protocolVersion === '1.0') ?? usable[0];
  if (!chosen) return [];
  const { stated, ...first } = chosen;
  return stated
    ? [first]
    : [first, { ...first, protocolVersion: first.protocolVersion === '1.0' ? '0.3' : '1.0' }];
}

/** A card's skills. One with no id goes by its name. */
export function skillsOf(card: JsonObject): A2aSkill[] {
  const toolsById = (capabilities.safeParse(card.capabilities).data?.extensions ?? [])
    .map(({ params }) => isObject(params) && params.skills)
    .filter(isObject);
  return (Array.isArray(card.skills) ? card.skills : []).flatMap((given) => {
    const { data } = skill.safeParse(typeof given === 'string' ? { id: given } : given);
    const id = [data?.id, data?.name].find(Boolean);
    if (!data || !id) return [];
    return { ...data, id, tool: toolsById.flatMap((tools) => tool.safeParse(tools[id]).data ?? [])[0] };
  });
}
