import { boundTo, completionTraits, type Completions, type CompletionTraits } from './completion.js';
import { Content } from '../call/result.js';
import { SetupError } from '../errors.js';
import type { Parsed, SchemaSource } from '../schema/schema.js';
import { ToolDefinition, type Handler, type ToolOptions } from './tool.js';
import { entryDecorator } from './toolset.js';
import { duration, type Duration } from '../units.js';
import { UriTemplate } from './uri-template.js';

/** What resources and prompts share. Neither can become a task, so by default each has 30 s. */
export interface ReadOptions<Source extends SchemaSource> extends Pick<
  ToolOptions<Source>,
  'name' | 'description' | 'title' | 'input' | 'uses' | 'timeout'
> {
  readonly complete?: Completions;
}

export const READ_DEFAULTS = { effect: 'read', timeout: '30s', attempts: 1 } as const;

/** What {@link defineResource} and `@Resource` take. */
export interface ResourceOptions<Source extends SchemaSource = SchemaSource> extends ReadOptions<Source> {
  /** A URI, or a template such as `orders://{id}` whose variables are the handler's input. */
  readonly uri: string;
  /** The default follows what the handler returns: text, JSON or bytes. */
  readonly mediaType?: string;
  /** How long a client may keep what it read. By default it may not. */
  readonly cacheFor?: Duration;
}

export interface ResourceTraits {
  readonly template: UriTemplate;
  readonly mediaType?: string;
  readonly cacheFor: number;
  readonly complete: CompletionTraits;
}

/**
 * Defines an MCP resource without a class. The handler returns text, JSON, bytes or content, or nothing if there is
 * no such resource.
 *
 * @example
 * export const order = defineResource(
 *   { name: 'order', description: 'One order.', uri: 'orders://{id}', input: z.object({ id: z.string() }) },
 *   ({ id }) => orders.find(id),
 * );
 */
export function defineResource<Source extends SchemaSource>(
  { uri, mediaType, cacheFor = 0, complete, ...options }: ResourceOptions<Source>,
  handler: Handler<Parsed<Source>>,
): ToolDefinition {
  const template = new UriTemplate(uri);
  const kept = duration.safeParse(typeof cacheFor === 'number' ? `${cacheFor}ms` : cacheFor);
  if (!kept.success)
    throw new SetupError(`The resource "${options.name}" needs a duration such as 5m for cacheFor.`);

  const properties = Object.fromEntries(template.variables.map((name) => [name, { type: 'string' }]));
  const input = options.input ?? { type: 'object', properties, required: template.required };
  const render = (found: unknown) =>
    found instanceof Uint8Array
      ? Content.file(found, { mediaType: mediaType ?? 'application/octet-stream' })
      : found;
  const traits: ResourceTraits = {
    template,
    mediaType,
    cacheFor: kept.data,
    complete: completionTraits(complete),
  };
  return new ToolDefinition({ ...READ_DEFAULTS, ...options, input }, handler as Handler, {
    kind: 'resource',
    traits,
    render,
    complete,
  });
}

/**
 * Serves a method of a toolset as an MCP resource.
 *
 * @example
 * ```ts
 * @Resource({ name: 'order', description: 'One order.', uri: 'orders://{id}' })
 * order({ id }: { id: string }) {
 *   return this.orders.find(id);
 * }
 * ```
 */
export function Resource(options: ResourceOptions): MethodDecorator {
  return entryDecorator((handler, toolset) =>
    defineResource({ ...options, complete: boundTo(toolset, options.complete) }, handler),
  );
}
