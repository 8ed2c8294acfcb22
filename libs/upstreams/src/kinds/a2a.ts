import { hash } from 'node:crypto';
import { connectA2a, readCard, skillsOf } from '#clients';
import type { A2aClient, A2aMessage, A2aRef, A2aSkill, Fetch, RemoteTasks } from '#clients';
import {
  asString,
  isAnonymous,
  isObject,
  objectsOf,
  qualifiedId,
  ToolError,
  type Caller,
  type Json,
  type JsonObject,
} from '#core';
import type { Adapter, AdapterContext, CallOptions, UpstreamTool } from '../adapter.js';
import { isNotConnected } from '../credentials/grants.js';
import type { UpstreamSettings } from '../settings.js';
import { onOrigin, READ_TIMEOUT_MS } from './agent-endpoint.js';

/** The input of a skill whose card gives no schema. */
const MESSAGE_INPUT = {
  type: 'object',
  properties: {
    text: { type: 'string', description: 'What to ask of the agent, in words.' },
    data: { type: 'object', description: 'Structured data to send with it, if the agent takes any.' },
    conversation: { type: 'string', description: 'Any name. Your calls with the same one share a context.' },
  },
  required: ['text'],
  additionalProperties: false,
};

const MAX_EXAMPLES = 3;
const WHOLE_AGENT_TOOL = 'ask';

export function open({ http, settings, maxBytes }: AdapterContext, url: string): Adapter {
  const fetchOn =
    (origin: string, timeout: number, caller?: Caller): Fetch =>
    (address, options) =>
      (caller ? http.for(caller) : http).fetch(onOrigin(address, origin), { ...options, timeout, maxBytes });

  /** Where an agent is whose card names no URL. */
  const endpoint = settings.baseUrl ?? url.replace(/(?:\.well-known\/)?[^/]*\.json(?=$|\?)/, '');

  /** Behind a proxy that rewrites paths, the card's own is wrong too. */
  const fixed = settings.baseUrl && new URL(settings.baseUrl).pathname !== '/' ? settings.baseUrl : undefined;

  return {
    async list() {
      const card = await readCard(url, fetchOn(url, READ_TIMEOUT_MS));
      this.securitySchemes = card.securitySchemes;
      const routed = fixed ? servedAt(fixed, card) : card;
      const connect = (timeout: number, caller?: Caller) =>
        connectA2a(routed, fetchOn(settings.baseUrl ?? url, timeout, caller), endpoint);
      const reader = await connect(READ_TIMEOUT_MS);
      const skills = skillsOf(await fullCard(card, reader, settings));

      return (skills.length > 0 ? skills : wholeAgent(card)).map((skill): UpstreamTool => ({
        kind: 'tool',
        name: skill.id || WHOLE_AGENT_TOOL,
        title: skill.name,
        description: describe(skill),
        input: skill.tool?.inputSchema ?? MESSAGE_INPUT,
        start: async (input, { caller, message, signal }, options) =>
          (await connect(options.timeout, caller)).start(
            { ...messageFor(skill, input, caller, options), parts: filesIn(message) },
            signal,
          ),
        tasks: ({ timeout }): RemoteTasks<A2aRef> => ({
          get: async (ref, ctx) => (await connect(READ_TIMEOUT_MS, ctx.caller)).get(ref, ctx),
          // An agent may do its work before it replies to an answer, so that gets the call's own timeout.
          respond: async (ref, answers, ctx) =>
            (await connect(timeout, ctx.caller)).respond(ref, answers, ctx),
          cancel: async (ref, { caller }) => (await connect(READ_TIMEOUT_MS, caller)).cancel(ref),
        }),
      }));
    },
  };
}

function servedAt(url: string, card: JsonObject): JsonObject {
  const moved = (interfaces: Json | undefined) => objectsOf(interfaces).map((each) => ({ ...each, url }));
  return {
    ...card,
    url,
    supportedInterfaces: moved(card.supportedInterfaces),
    additionalInterfaces: moved(card.additionalInterfaces),
  };
}

/** An agent that lists no skill can still be asked. A Tercet gateway lists none only when it would refuse every message. */
function wholeAgent({ name, description, capabilities }: JsonObject): A2aSkill[] {
  const extensions = objectsOf(isObject(capabilities) ? capabilities.extensions : []);
  if (extensions.some(({ params }) => isObject(params) && isObject(params.skills))) return [];
  return [{ id: '', name: asString(name), description: asString(description), examples: [] }];
}

/** An agent may show more skills to a client that has credentials. */
async function fullCard(
  card: JsonObject,
  client: A2aClient,
  settings: UpstreamSettings,
): Promise<JsonObject> {
  const hasExtendedCard =
    card.supportsAuthenticatedExtendedCard ??
    (isObject(card.capabilities) && card.capabilities.extendedAgentCard);
  const { headers, query, oauth, identity } = settings;
  if (!hasExtendedCard || !(headers ?? query ?? oauth ?? identity)) return card;
  return client.getExtendedCard().catch((error: unknown) => {
    if (error instanceof ToolError || isNotConnected(error)) return card;
    throw error;
  });
}

function describe({ description = '', examples, tool }: A2aSkill): string {
  // Examples of messages are of no use to a caller who has the schema.
  if (tool) return tool.description ?? description;
  const shown = examples.slice(0, MAX_EXAMPLES).map((example) => JSON.stringify(example));
  return shown.length > 0 ? `${description} For example: ${shown.join(', ')}.` : description;
}

/** The files that came with a call over A2A, which are no part of its input. */
function filesIn(message: Json | undefined): JsonObject[] {
  return objectsOf(isObject(message) ? message.parts : [])
    .filter(({ raw, url }) => (raw ?? url) !== undefined)
    .map(({ raw, url, filename, mediaType }) => ({ raw, url, filename, mediaType }));
}

function messageFor(
  { id, tool }: A2aSkill,
  input: JsonObject,
  caller: Caller,
  options: CallOptions,
): A2aMessage {
  if (tool) return { skill: id, data: { skill: id, input } };
  if (options.hasConfiguredInput) return { skill: id, data: input };
  const { text, data, conversation } = input;
  // The agent may see all our callers as one. If a caller could choose a context's id, they could join another's.
  const hasContext = conversation !== undefined && !isAnonymous(caller);
  const contextId = hasContext
    ? hash('sha256', JSON.stringify([qualifiedId(caller), conversation])).slice(0, 32)
    : undefined;
  return { skill: id, text: text as string, data, contextId };
}
