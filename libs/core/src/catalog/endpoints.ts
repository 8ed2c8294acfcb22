import { z } from 'zod';
import { matches, View } from './whitelist.js';

/** The `endpoints` section. docs/reference/mcp.md describes it. */
export const endpointSettings = z
  .record(
    z.string(),
    z.strictObject({ tools: z.array(z.string()).min(1).describe('Names, or patterns with "*".') }),
  )
  .superRefine((all, context) => {
    for (const name of Object.keys(all).filter((each) => !/^[\w-]{1,64}$/.test(each))) {
      const message = 'expected a name of 1 to 64 letters, digits, "_" or "-"';
      context.addIssue({ code: 'custom', path: [name], message });
    }
  })
  .default({})
  .describe("URLs of their own, /mcp/<name>, which serve a part of each caller's tools.");

export type EndpointSettings = z.output<typeof endpointSettings>;

/** Named parts of the catalog. An endpoint only narrows what the whitelist gives a caller. */
export class Endpoints {
  private readonly patterns: ReadonlyMap<string, readonly string[]>;
  private readonly views = new WeakMap<View, Map<string, View>>();

  constructor(settings: EndpointSettings = {}) {
    this.patterns = new Map(Object.entries(settings).map(([name, { tools }]) => [name, tools]));
  }

  has(endpoint: string): boolean {
    return this.patterns.has(endpoint);
  }

  /** An endpoint that a reload has removed includes nothing. */
  includes(endpoint: string, tool: string): boolean {
    return this.patterns.get(endpoint)?.some((pattern) => matches(pattern, tool)) ?? false;
  }

  narrow(view: View, endpoint: string): View {
    const known = this.views.get(view) ?? new Map<string, View>();
    const narrowed = known.get(endpoint) ?? this.build(view, endpoint);
    this.views.set(view, known.set(endpoint, narrowed));
    return narrowed;
  }

  private build({ tools, resources, prompts }: View, endpoint: string): View {
    const kept = [...tools, ...resources, ...prompts].filter(
      ({ name, builtin }) => !builtin && this.includes(endpoint, name),
    );
    const hasTools = kept.some(({ kind }) => kind === 'tool');
    return new View([...kept, ...tools.filter(({ builtin }) => builtin && hasTools)]);
  }
}
