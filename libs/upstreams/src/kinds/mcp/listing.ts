import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { isTaskTool, type McpCalls, type McpClient, type McpRequest } from '#clients';
import {
  asString,
  describeIssues,
  isObject,
  issuesOf,
  jsonObject,
  messageOf,
  UriTemplate,
  valueAt,
} from '#core';
import type { Completions, Effect, JsonObject, JsonSchema, ToolContext, Tracer } from '#core';
import type { AdapterContext, Listing, SkippedTool, UpstreamTool } from '../../adapter.js';
import { uriFor } from './resource-uri.js';

// These are not the SDK's schemas, which would refuse an entry for a flaw in a field that is only descriptive.
// Such a field is left out, or else a strict client would refuse our whole listing for it.
const orAbsent = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);
const text = orAbsent(z.string());
const flag = orAbsent(z.boolean());
const schema = z.custom<JsonSchema>(isObject, { error: 'expected a JSON Schema' });
const icon = z.looseObject({
  src: z.string(),
  mimeType: text,
  sizes: orAbsent(z.array(z.string())),
  theme: orAbsent(z.enum(['light', 'dark'])),
});
const named = z.object({
  name: z.string().min(1),
  title: text,
  description: text,
  icons: orAbsent(z.array(icon)),
  _meta: orAbsent(jsonObject),
});

const hints = z.looseObject({
  title: text,
  readOnlyHint: flag,
  destructiveHint: flag,
  idempotentHint: flag,
  openWorldHint: flag,
});
const tool = named.extend({
  // PHP writes an empty object as a list.
  inputSchema: schema.or(z.tuple([]).transform(() => undefined)).nullish(),
  outputSchema: orAbsent(schema),
  annotations: orAbsent(hints),
  execution: orAbsent(z.object({ taskSupport: text })),
});
const readable = named.extend({
  mimeType: text,
  size: orAbsent(z.number()),
  annotations: orAbsent(
    z.looseObject({
      audience: orAbsent(z.array(z.enum(['user', 'assistant']))),
      priority: orAbsent(z.number().min(0).max(1)),
      lastModified: orAbsent(z.iso.datetime({ offset: true })),
    }),
  ),
});
const resource = readable.extend({ uri: z.string() });
const template = readable.extend({ uriTemplate: z.string() });
const prompt = named.extend({
  arguments: z
    .array(z.object({ name: z.string(), title: text, description: text, required: flag }))
    .nullish(),
});

const APP_MEDIA_TYPE = 'text/html;profile=mcp-app';
const COMPLETION_TIMEOUT_MS = 10_000;

/** Tools, resources and prompts. A server that fails to list the last two still has its tools mounted. */
export async function listAll(
  client: McpClient,
  calls: McpCalls,
  { settings, tracer }: Pick<AdapterContext, 'settings' | 'tracer'>,
): Promise<Listing> {
  const { capabilities, instructions } = await client.describe();

  const callsBy = (request: (input: JsonObject, ctx: ToolContext) => McpRequest, headerSchema?: JsonSchema) =>
    ({
      start: (input, ctx, { timeout }) =>
        calls.start(traced(request(input, ctx), tracer), { timeout, headerSchema }, ctx),
      tasks: ({ timeout }) => calls.tasks({ timeout, headerSchema }),
    }) satisfies Partial<UpstreamTool>;

  const completionsOf = (ref: JsonObject, names: readonly string[]): Completions | undefined => {
    const suggest =
      (name: string): Completions[string] =>
      async (value, { caller, arguments: others }) => {
        const params = { ref, argument: { name, value }, context: { arguments: others } };
        const result = await client.request('completion/complete', params, {
          timeout: COMPLETION_TIMEOUT_MS,
          onBehalfOf: { caller, taskId: randomUUID() },
        });
        return z
          .array(z.string())
          .catch([])
          .parse(valueAt(result, ['completion', 'values']));
      };
    return capabilities.completions
      ? Object.fromEntries(names.map((name) => [name, suggest(name)]))
      : undefined;
  };

  const read = async <T>(
    list: Parameters<McpClient['list']>[0],
    entrySchema: z.ZodType<T>,
    toTool: (item: T) => UpstreamTool,
  ) => {
    try {
      return (await client.list(list)).map((item) => {
        const parsed = entrySchema.safeParse(item);
        return parsed.success ? toTool(parsed.data) : invalidEntry(item, parsed.error);
      });
    } catch (error) {
      if (list === 'tools') throw error;
      return [{ tool: list, reason: `The server would not list them: ${messageOf(error)}` }];
    }
  };

  const common = ({ name, title, description, ...members }: z.output<typeof named>) => ({
    name,
    title,
    description,
    instructions,
    members: JSON.parse(JSON.stringify(members)) as JsonObject,
  });

  const resourceAt = (uri: string, { mimeType, ...about }: z.output<typeof readable>): UpstreamTool => ({
    kind: 'resource',
    ...common(about),
    uri,
    mediaType: mimeType,
    subscribe: valueAt(capabilities, ['resources', 'subscribe'])
      ? (written, ...rest) =>
          client.subscribe(uriFor(uri, new UriTemplate(uri).match(written) ?? {}, written), ...rest)
      : undefined,
    complete: completionsOf({ type: 'ref/resource', uri }, uri.match(/(?<=[{+/?,])\w+(?=[\w,*]*\})/g) ?? []),
    ...callsBy((variables, { message }) => ({
      method: 'resources/read',
      params: { uri: uriFor(uri, variables, asString(valueAt(message, ['uri']))) },
    })),
  });

  const [tools, resources, templates, prompts] = await Promise.all([
    read('tools', tool, ({ inputSchema, outputSchema, execution, ...about }) => {
      const needsTask = execution?.taskSupport === 'required' || undefined;
      const hasHeaders = JSON.stringify(inputSchema ?? {}).includes('"x-mcp-header"');
      const visibility = valueAt(about, ['_meta', 'ui', 'visibility']);
      return {
        kind: 'tool',
        ...common(about),
        input: hasHeaders ? withoutHeaders(inputSchema) : (inputSchema ?? undefined),
        output: outputSchema,
        effect: settings.trustAnnotations ? effectOf(about.annotations) : undefined,
        isAppOnly: Array.isArray(visibility) && !visibility.includes('model'),
        ...callsBy(
          (input) => ({ method: 'tools/call', params: { name: about.name, arguments: input }, needsTask }),
          (hasHeaders && inputSchema) || undefined,
        ),
      };
    }),
    read('resources', resource, ({ uri, ...about }) => resourceAt(uri, about)),
    read('resourceTemplates', template, ({ uriTemplate, ...about }) => resourceAt(uriTemplate, about)),
    read('prompts', prompt, ({ arguments: given, ...about }) => {
      const fields = given ?? [];
      return {
        kind: 'prompt',
        ...common(about),
        input: {
          type: 'object',
          properties: Object.fromEntries(
            fields.map(({ name, title, description }) => [name, { type: 'string', title, description }]),
          ),
          required: fields.filter(({ required }) => required).map(({ name }) => name),
        },
        complete: completionsOf(
          { type: 'ref/prompt', name: about.name },
          fields.map(({ name }) => name),
        ),
        ...callsBy((input) => ({ method: 'prompts/get', params: { name: about.name, arguments: input } })),
      };
    }),
  ]);
  const pages = unlistedPages(tools, resources).map((uri) =>
    resourceAt(uri, { name: 'app', mimeType: APP_MEDIA_TYPE }),
  );
  return [...withoutTaskTools(tools), ...resources, ...pages, ...templates, ...prompts];
}

function effectOf({ readOnlyHint, idempotentHint }: z.output<typeof hints> = {}): Effect {
  if (readOnlyHint) return 'read';
  return idempotentHint ? 'idempotent' : 'write';
}

/** The pages of MCP Apps that tools name. A server may leave those out of its resources. */
function unlistedPages(tools: Listing, resources: Listing): string[] {
  const listed = new Set(resources.map((item) => 'uri' in item && item.uri));
  const named = tools.map(
    (item) =>
      valueAt(item, ['members', '_meta', 'ui', 'resourceUri']) ??
      valueAt(item, ['members', '_meta', 'ui/resourceUri']),
  );
  return [...new Set(named)].filter(
    (uri): uri is string => typeof uri === 'string' && uri.startsWith('ui://') && !listed.has(uri),
  );
}

/** MCP carries the trace in `_meta`, since stdio has no headers. */
function traced(request: McpRequest, tracer: Tracer | undefined): McpRequest {
  const traceparent = tracer?.current();
  return traceparent ? { ...request, params: { ...request.params, _meta: { traceparent } } } : request;
}

function invalidEntry(item: unknown, error: z.ZodError): SkippedTool {
  const reason = describeIssues(issuesOf(error));
  return {
    tool: named.safeParse(item).data?.name ?? 'unnamed',
    reason: `Its entry is not valid. ${reason}.`,
  };
}

/** The `x-mcp-header` marks are for the upstream's own proxies. Our callers need not send those headers. */
function withoutHeaders(input: unknown): JsonSchema {
  return JSON.parse(
    JSON.stringify(input, (key, value: unknown) => (key === 'x-mcp-header' ? undefined : value)),
  ) as JsonSchema;
}

/** Only another Tercet gateway's are dropped, as any other server may use one of those names for something else. */
function withoutTaskTools(tools: Listing): Listing {
  const names = tools.map((item) => ('name' in item ? item.name : ''));
  const isTercet = names.includes('task_get') && names.includes('task_respond');
  return isTercet ? tools.filter((_item, at) => !isTaskTool(names[at] ?? '')) : tools;
}
