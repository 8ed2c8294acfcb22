import { z } from 'zod';
import { duration, MAX_TIMER_MS, rate } from '#core';

const count = z.int().positive();

/** The `assistant` section. docs/reference/assistant.md describes it. */
export const assistantSettings = z.strictObject({
  model: z.strictObject({
    url: z
      .url({ protocol: /^https?$/, error: 'expected a URL such as https://llm.internal/v1' })
      .refine((url) => !/\/chat\/completions\/?$|[?#]|^\w+:\/\/[^/]*@/.test(url), {
        error: 'expected the part before /chat/completions, with no user, query or fragment',
      })
      .describe('The base URL of an OpenAI-compatible API.'),
    name: z.string().min(1).describe("The model's name there."),
    apiKey: z
      .string()
      .trim()
      .regex(/^[!-~]+$/, { error: 'expected a key of printable ASCII characters, without spaces' })
      .optional()
      .describe('Sent as a bearer token.'),
    timeout: duration
      .pipe(z.number().positive().max(MAX_TIMER_MS, { error: 'expected at most 24d' }))
      .prefault('2m')
      .describe('How long one turn may take, with its retries.'),
  }),
  instructions: z.string().optional().describe('Added to the system message.'),
  perTask: z
    .strictObject({
      turns: count.default(12).describe('The most requests to the model for one message.'),
      tokens: count.default(300_000).describe('The most tokens, in and out, that those add up to.'),
    })
    .prefault({}),
  perCaller: z
    .strictObject({
      turns: rate.optional().describe('Such as 500/d.'),
      tokens: rate.optional().describe('Such as 5000000/mo.'),
    })
    .prefault({}),
});

export type AssistantSettings = z.output<typeof assistantSettings>;
