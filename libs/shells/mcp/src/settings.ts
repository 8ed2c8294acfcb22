import { z } from 'zod';
import { duration } from 'tercet/shell';

/** The `mcp` section of the configuration. docs/mcp.md describes it. */
export const mcpSettings = z
  .strictObject({
    instructions: z.string().min(1).optional().describe('What a client tells its model about this server.'),
    pageSize: z.int().positive().default(2000).describe('The most entries in one page of a listing.'),
    cacheFor: duration.prefault('1m').describe('How long a client may keep a listing.'),
    direct: z.boolean().default(true).describe('False sends every request through the official SDK.'),
  })
  .prefault({});

export type McpSettings = z.output<typeof mcpSettings>;
