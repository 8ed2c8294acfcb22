import { hash } from 'node:crypto';
import { isAnonymous, isObject, ToolError, type Caller, type JsonObject } from '#core';
import { A2aAgent, a2aDialogue, readCard, sendA2a, skillsOf } from '#remote';
import type { A2aMessage, A2aRef, A2aSkill, Dialogue } from '#remote';
import { agentFetch, QUICK } from './agent-fetch.js';
import type { CallTerms, Link, Offer, Source } from './source.js';

/** A skill has no schema of its own. */
const MESSAGE = {
  type: 'object',
  properties: {
    text: { type: 'string', description: 'What to ask of the agent, in words.' },
    data: { type: 'object', description: 'Structured data to send with it, if the agent takes any.' },
    conversation: { type: 'string', description: 'Any name. Your calls with the same one share a context.' },
  },
  required: ['text'],
  additionalProperties: false,
};

const MOST_EXAMPLES = 3;

export const openA2a =
  (url: string) =>
  (link: Link): Source => ({
    async list() {
      const card = await readCard(url, agentFetch(link, url, QUICK));
      const agentWith = (timeout: number) =>
        A2aAgent.fromCard(card, agentFetch(link, link.settings.baseUrl ?? url, timeout));
      const agent = await agentWith(QUICK);
      const dialogue = a2aDialogue(agent);

      return skillsOf(await fullest(card, agent, link)).map((skill): Offer => ({
        kind: 'tool',
        name: skill.id,
        title: skill.name,
        description: describe(skill),
        input: skill.inputSchema ?? MESSAGE,
        send: async (input, { caller, signal }, terms) =>
          sendA2a(await agentWith(terms.timeout), messageOf(skill, input, caller, terms), signal),
        dialogue: ({ timeout }): Dialogue<A2aRef> => ({
          ...dialogue,
          answer: async (...given) => a2aDialogue(await agentWith(timeout)).answer(...given),
        }),
      }));
    },
  });

/** An agent may show more skills to those who have signed in. */
async function fullest(card: JsonObject, agent: A2aAgent, { settings }: Link): Promise<JsonObject> {
  const isOffered =
    card.supportsAuthenticatedExtendedCard ??
    (isObject(card.capabilities) && card.capabilities.extendedAgentCard);
  if (!isOffered || !(settings.headers ?? settings.query ?? settings.oauth)) return card;
  return agent.extendedCard().catch((error: unknown) => {
    if (error instanceof ToolError) return card;
    throw error;
  });
}

function describe({ description = '', examples, inputSchema }: A2aSkill): string {
  // How to send a message is of no use to a caller who has the schema.
  if (inputSchema) return description.replace(/ To use it, send JSON like this: [^]*/, '');
  const shown = examples.slice(0, MOST_EXAMPLES).map((example) => JSON.stringify(example));
  return shown.length > 0 ? `${description} For example: ${shown.join(', ')}.` : description;
}

function messageOf(
  { id, inputSchema }: A2aSkill,
  input: JsonObject,
  caller: Caller,
  terms: CallTerms,
): A2aMessage {
  if (inputSchema) return { skill: id, data: { skill: id, input } };
  if (terms.hasOwnInput) return { skill: id, data: input };
  const { text, data, conversation } = input;
  // The agent sees all callers as one, so none may choose a context's id, or they could join another's.
  const isShared = conversation !== undefined && !isAnonymous(caller);
  const contextId = isShared
    ? hash('sha256', JSON.stringify([caller.id, conversation])).slice(0, 32)
    : undefined;
  return { skill: id, text: text as string, data, contextId };
}
