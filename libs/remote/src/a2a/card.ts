import { z } from 'zod';
import { isObject, type JsonObject, type JsonSchema } from '#core';
import { fetchJson } from '../fetch-json.js';
import { faultOfStatus, RemoteFault, type Fetch } from '../fault.js';

export interface A2aSkill {
  readonly id: string;
  readonly name?: string;
  readonly description?: string;
  readonly examples: readonly string[];
  /** A2A has no field for it. It is there if the card publishes it in an extension, as Tercet's does. */
  readonly inputSchema?: JsonSchema;
}

const CARD_PATHS = ['.well-known/agent-card.json', '.well-known/agent.json'];

const text = z.string().optional().catch(undefined);
const skill = z.object({
  id: z.string().min(1),
  name: text,
  description: text,
  examples: z.array(z.string()).catch([]),
});
const extensions = z.object({ extensions: z.array(z.object({ params: z.unknown().optional() })) });

/**
 * Reads an agent's card, in whichever version the agent serves.
 * @param url The card itself if it ends in `.json`, and otherwise what the well-known paths are under.
 */
export async function readCard(url: string, fetch: Fetch, signal?: AbortSignal): Promise<JsonObject> {
  const given = new URL(url);
  const base = new URL(given.pathname.replace(/\/*$/, '/'), given);
  const places = given.pathname.endsWith('.json')
    ? [given.href]
    : new Set([base, base.origin].flatMap((root) => CARD_PATHS.map((path) => new URL(path, root).href)));
  for (const place of places) {
    const { status, body } = await fetchJson(fetch, place, { headers: { 'A2A-Version': '1.0' }, signal });
    if (status === 404 || status === 405) continue;
    if (status !== 200) throw faultOfStatus(status);
    if (isObject(body) && Array.isArray(body.skills)) return body;
    throw new RemoteFault('The answer is not an agent card.', false);
  }
  throw new RemoteFault('The server has no agent card.', false);
}

/** The skills that have an id, without which they cannot be asked for. */
export function skillsOf(card: JsonObject): A2aSkill[] {
  const published = (extensions.safeParse(card.capabilities).data?.extensions ?? [])
    .map(({ params }) => isObject(params) && params.skills)
    .filter(isObject);
  return (Array.isArray(card.skills) ? card.skills : []).flatMap((given) => {
    const { data } = skill.safeParse(given);
    if (!data) return [];
    const schemas = published.map((byId) => byId[data.id]).map((own) => isObject(own) && own.inputSchema);
    return { ...data, inputSchema: schemas.find(isObject) };
  });
}
