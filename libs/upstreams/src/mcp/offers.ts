import { z } from 'zod';
import {
  describeIssues,
  isObject,
  issuesOf,
  messageOf,
  ToolError,
  type JsonObject,
  type JsonSchema,
} from '#core';
import { isTaskTool, type McpCalls, type McpClient, type McpRequest } from '#remote';
import type { Listing, Offer, Omission } from '../source.js';
import { expand } from './uri.js';

const text = z.string().optional().catch(undefined);
const schema = z.custom<JsonSchema>(isObject, { error: 'expected a JSON Schema' });
const named = z.object({ name: z.string().min(1), title: text, description: text });

const tool = named.extend({
  inputSchema: schema.nullish(),
  outputSchema: schema.optional().catch(undefined),
  execution: z.object({ taskSupport: text }).optional().catch(undefined),
});
const resource = named.extend({ uri: z.string(), mimeType: text });
const template = named.extend({ uriTemplate: z.string(), mimeType: text });
const prompt = named.extend({
  arguments: z
    .array(z.object({ name: z.string(), description: text, required: z.boolean().nullish() }))
    .nullish(),
});

/** All that a server has. A list of resources or prompts that it refuses to give does not hide its tools. */
export async function offersOf(client: McpClient, calls: McpCalls): Promise<Listing> {
  const through = (request: (input: JsonObject) => McpRequest, headerSchema?: JsonSchema) =>
    ({
      send: (input, ctx, { timeout }) => calls.send(request(input), { timeout, headerSchema }, ctx),
      dialogue: ({ timeout }) => calls.dialogue({ timeout, headerSchema }),
    }) satisfies Partial<Offer>;

  const read = async <T>(
    list: Parameters<McpClient['list']>[0],
    form: z.ZodType<T>,
    offer: (item: T) => Offer,
  ) => {
    try {
      return (await client.list(list)).map((item) => {
        const parsed = form.safeParse(item);
        return parsed.success ? offer(parsed.data) : unreadable(item, parsed.error);
      });
    } catch (error) {
      if (list === 'tools' || !(error instanceof ToolError)) throw error;
      return [{ tool: list, reason: `The server would not list them: ${messageOf(error)}` }];
    }
  };
  const resourceAt = (uri: string, about: z.output<typeof named> & { mimeType?: string }): Offer => ({
    ...{ kind: 'resource', name: about.name, title: about.title, description: about.description },
    ...{ uri, mediaType: about.mimeType },
    ...through((variables) => ({ method: 'resources/read', params: { uri: expand(uri, variables) } })),
  });

  const [tools, ...others] = await Promise.all([
    read('tools', tool, ({ inputSchema, outputSchema, execution, ...about }) => {
      const needsTask = execution?.taskSupport === 'required' || undefined;
      const hasHeaders = JSON.stringify(inputSchema ?? {}).includes('"x-mcp-header"');
      return {
        kind: 'tool',
        ...about,
        input: hasHeaders ? withoutHeaders(inputSchema) : (inputSchema ?? undefined),
        output: outputSchema,
        ...through(
          (input) => ({ method: 'tools/call', params: { name: about.name, arguments: input }, needsTask }),
          (hasHeaders && inputSchema) || undefined,
        ),
      };
    }),
    read('resources', resource, (item) => resourceAt(item.uri, item)),
    read('resourceTemplates', template, (item) => resourceAt(item.uriTemplate, item)),
    read('prompts', prompt, ({ arguments: given, ...about }) => ({
      kind: 'prompt',
      ...about,
      input: {
        type: 'object',
        properties: Object.fromEntries(
          (given ?? []).map(({ name, description }) => [name, { type: 'string', description }]),
        ),
        required: (given ?? []).filter(({ required }) => required).map(({ name }) => name),
      },
      ...through((input) => ({ method: 'prompts/get', params: { name: about.name, arguments: input } })),
    })),
  ]);
  return [...withoutTaskTools(tools), ...others.flat()];
}

function unreadable(item: unknown, error: z.ZodError): Omission {
  const reason = describeIssues(issuesOf(error));
  return {
    tool: named.safeParse(item).data?.name ?? 'unnamed',
    reason: `Its entry is not valid. ${reason}.`,
  };
}

/** Those are for the upstream's own proxies. Our callers need not send them. */
function withoutHeaders(input: unknown): JsonSchema {
  return JSON.parse(
    JSON.stringify(input, (key, value: unknown) => (key === 'x-mcp-header' ? undefined : value)),
  ) as JsonSchema;
}

/** Another Tercet has all callers' tasks as ours, so its `task_*` tools would show each the tasks of the others. */
function withoutTaskTools(tools: Listing): Listing {
  const names = tools.map((item) => ('name' in item ? item.name : ''));
  const isTercet = names.includes('task_get') && names.includes('task_respond');
  return isTercet ? tools.filter((_item, at) => !isTaskTool(names[at] ?? '')) : tools;
}
