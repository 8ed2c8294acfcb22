import { z } from 'zod';
import { duration } from 'tercet/shell';

/** The `mcp` section of the configuration. docs/reference/mcp.md describes it. */
export const mcpSettings = z
  .strictObject({
    instructions: z.string().min(1).optional().describe('What a client tells its model about this server.'),
    search: z
      .union([z.boolean(), z.strictObject({ above: z.int().nonnegative() })], {
        error: 'expected true, false or { above: <number of tools> }',
      })
      .default(false)
      .describe(
        'Lists only tool_search and tool_call: to every caller, or to those with more tools than "above".',
      ),
    pageSize: z.int().positive().default(2000).describe('The most entries in one page of a listing.'),
    cacheFor: duration.prefault('1m').describe('How long a client may keep a listing.'),
    answerWait: duration
      .pipe(z.number().max(86_400_000, { error: 'expected at most 1d' }))
      .prefault('10m')
      .describe("How long a 2025 client's request stays open for the answer to a question."),
    direct: z.boolean().default(true).describe('False sends every request through the official SDK.'),
  })
  .prefault({});

export type McpSettings = z.output<typeof mcpSettings>;
