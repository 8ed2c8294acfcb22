import { setTimeout as sleep } from 'node:timers/promises';
import { Content, defineTool, ToolError, type ToolContext } from 'tercet';
import { z } from 'zod';

/* What the A2A TCK expects of the agent under test. It picks each scenario by the start of its message's id. */

type Scenario = (ctx: ToolContext) => unknown;

const FILE = { name: 'output.txt', mediaType: 'text/plain' };
const file = () => Content.file('Generated file content', FILE);

/** Twice the TCK's own timeout for a stream. */
const LONG_ENOUGH_TO_RESUBSCRIBE = 4000;

const chunks =
  (...texts: string[]): Scenario =>
  (ctx) => {
    for (const text of texts) ctx.emit(text);
  };

/** The TCK sends two messages that must leave the task open, and expects any other to complete it. */
async function converse(ctx: ToolContext): Promise<string> {
  const question = { message: 'What next?', schema: z.object({ text: z.string() }) };
  for (let turn = 1; ; turn++) {
    const { text } = await ctx.ask(`turn-${turn}`, question);
    if (!text.startsWith('TCK history message')) return 'Hello from TCK';
  }
}

/** The first match wins, so a prefix comes after those that extend it. */
const SCENARIOS: Record<string, Scenario> = {
  'tck-artifact-text': () => 'Generated text content',
  'tck-artifact-file-url': () => Content.link('https://example.com/output.txt', FILE),
  'tck-artifact-file': file,
  'tck-artifact-data': () => ({ key: 'value', count: 42 }),
  'tck-input-required': converse,
  'tck-reject-task': () => Promise.reject(new ToolError('rejected')),
  'tck-stream-001': () => 'Stream hello from TCK',
  'tck-stream-002': () => undefined,
  'tck-stream-003': () => 'Stream task lifecycle',
  'tck-stream-ordering-001': () => 'Ordered output',
  'tck-stream-artifact-text': () => 'Streamed text content',
  'tck-stream-artifact-file': file,
  'tck-stream-artifact-chunked': chunks('chunk-1 ', 'chunk-2'),
  'test-resubscribe-message-id': ({ signal }) => sleep(LONG_ENOUGH_TO_RESUBSCRIBE, undefined, { signal }),
};

export const scenario = defineTool(
  {
    name: 'scenario',
    description: 'Plays the TCK scenario that the message id names.',
    input: z.object({ text: z.string() }),
    effect: 'read',
  },
  async (_input, ctx) => {
    const { messageId } = ctx.message as { messageId: string };
    if (messageId.startsWith('tck-message-response')) return 'Direct message response';
    // A quick read would be a Message, and every other scenario expects a Task.
    await ctx.detach();
    const [, play] = Object.entries(SCENARIOS).find(([prefix]) => messageId.startsWith(prefix)) ?? [];
    return play ? play(ctx) : 'Hello from TCK';
  },
);
