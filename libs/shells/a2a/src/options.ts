import { didYouMean, duration, quote, type Issue, type View } from 'tercet/shell';
import { z } from 'zod';
import { singleStringField } from './parse/message-content.js';
import { findSkill, skillsOf } from './skills.js';

/** The `a2a` section of the configuration. docs/reference/a2a.md describes it. */
export const options = z
  .strictObject({
    blockingWait: duration
      .pipe(z.number().max(3_600_000, { error: 'expected at most 1h' }))
      .prefault('25s')
      .describe('How long a blocking send waits before it returns the unfinished task.'),
    defaultSkill: z.string().optional().describe('The tool that gets plain text. It must take one string.'),
    deduplicate: z.boolean().default(true).describe("Uses each message's id as its idempotency key."),
    push: z.boolean().default(true).describe('Lets callers register webhooks.'),
    signCard: z.boolean().default(false).describe('Signs cards, with a key derived from the secrets.'),
  })
  .prefault({});

export type Options = z.output<typeof options>;

export function checkOptions({ defaultSkill }: Options, tools: View): Issue[] {
  if (defaultSkill === undefined) return [];
  const tool = findSkill(tools, defaultSkill);
  if (tool && singleStringField(tool.inputSchema) !== undefined) return [];
  const names = skillsOf(tools).map(({ name }) => name);
  const problem = tool
    ? `"${tool.name}" cannot take plain text. Name a tool whose input needs one string and nothing else.`
    : `there is no tool ${quote(defaultSkill)}.${didYouMean(defaultSkill, names)}`;
  return [{ path: 'defaultSkill', message: `a2a.defaultSkill: ${problem}` }];
}
