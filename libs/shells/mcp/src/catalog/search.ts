import { z } from 'zod';
import { checked, jsonObject, searchTools } from 'tercet/shell';
import type { JsonObject, JsonSchema, ToolInfo, View } from 'tercet/shell';

const searchInput = z.strictObject({
  query: z.string().min(1).max(500).describe('A few words for what you want to do.'),
  limit: z.int().min(1).max(25).default(5).describe('The most tools to return.'),
});

const callInput = z.strictObject({
  name: z.string().describe('The name of the tool.'),
  arguments: jsonObject
    .optional()
    .meta({ type: 'object', description: "Its input, which must fit the tool's inputSchema." }),
});

function searchTool(
  name: string,
  effect: ToolInfo['effect'],
  input: z.ZodType,
  description: string,
): ToolInfo {
  const { $schema, ...inputSchema } = z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' });
  return {
    kind: 'tool',
    name,
    description,
    inputSchema: inputSchema as JsonSchema,
    effect,
    slow: false,
    builtin: true,
  };
}

/** With `mcp.search`, these are listed in place of the caller's tools. */
export const SEARCH_TOOLS = [
  searchTool(
    'tool_search',
    'read',
    searchInput,
    'Find the tools for a job, with their input schemas. Search first: there are many that are not listed.',
  ),
  searchTool(
    'tool_call',
    'write',
    callInput,
    'Call a tool by name: one that tool_search found, or one that a result tells you to call, such as task_get.',
  ),
];

/** @throws TercetError `invalid_input` */
export function parseToolCallInput(input: JsonObject | undefined): z.output<typeof callInput> {
  return checked(callInput, input, 'input for "tool_call"');
}

/** @throws TercetError `invalid_input` */
export async function runToolSearch(view: View, input: JsonObject | undefined): Promise<object> {
  const { query, limit } = checked(searchInput, input, 'input for "tool_search"');
  const found = (await searchTools(view.tools, query)).filter(({ mounted }) => !mounted?.isAppOnly);
  return {
    tools: found
      .slice(0, limit)
      .map(({ name, description, effect, inputSchema }) => ({ name, description, effect, inputSchema })),
  };
}
