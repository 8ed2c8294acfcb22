import type { JsonObject } from '../json.js';
import type { JsonSchema } from '../schema/schema.js';

/** `read` changes nothing, `idempotent` may safely run twice, `write` may not. */
export type Effect = 'read' | 'idempotent' | 'write';

/** Resources and prompts are catalog entries like any tool: one namespace, one whitelist, one pipeline. */
export type Kind = 'tool' | 'resource' | 'prompt';

/** A catalog entry as shells and `ctx.listTools` give it. It has no handler: the pipeline is the only way to one. */
export interface ToolInfo {
  readonly kind: Kind;
  readonly name: string;
  readonly title?: string;
  readonly description: string;
  readonly inputSchema: JsonSchema;
  readonly outputSchema?: JsonSchema;
  readonly effect: Effect;
  readonly slow: boolean | 'required';
  readonly examples?: readonly JsonObject[];
  readonly traits?: object;
  /** Set if it is an upstream's. */
  readonly mounted?: Mounted;
  /** Set if it has `uses: 'caller'`. */
  readonly usesCallerTools?: boolean;
  /** One of the `task_*` tools, which come with any other and never become tasks. */
  readonly builtin: boolean;
}

/** Where a mounted tool comes from, and what an MCP server says of it that our own definitions have no place for. */
export interface Mounted {
  readonly upstream: string;
  /** The upstream's own name for it. */
  readonly name: string;
  /** Further members of its entry in MCP's listings, such as `annotations`, `icons` and `_meta`. */
  readonly members?: JsonObject;
  /** What the upstream tells a model about all of its tools. */
  readonly instructions?: string;
  /** Only the page of an MCP App may call it, so no model is to see it. */
  readonly isAppOnly?: boolean;
}
