import type { AskToConnect } from '../call/task.js';
import { principalsOf, type Caller } from '../caller.js';
import { Endpoints, type EndpointSettings } from './endpoints.js';
import type { Entry } from './entry.js';
import { SetupError } from '../errors.js';
import { didYouMean, quote } from '../did-you-mean.js';
import type { Rule } from './rule.js';
import type { Middleware } from './middleware.js';
import type { ToolInfo } from './tool-info.js';
import { matches, namesMatching, reaches, Whitelist, type View } from './whitelist.js';

interface Source {
  readonly entries: readonly Entry[];
  readonly rules?: readonly Rule[];
}

/** Who is asking, and through what. */
interface Viewer {
  readonly caller: Caller;
  readonly shell: string;
  readonly endpoint?: string;
}

/** Every tool that exists, and who may see it. */
export class Catalog {
  /** Whether a name or pattern that matches nothing may be that of an upstream's tool that is absent for now. */
  mayComeLater: (pattern: string) => boolean = () => false;
  /** Gets the token that an upstream would be sent for a caller. Set where there are upstreams. */
  tokenFor?: (upstream: string, caller: Caller, ask?: AskToConnect) => Promise<string>;
  /** Whether a name may be that of a tool of an upstream that has not answered yet. */
  isAwaited: (name: string) => boolean = () => false;
  /** By name. It and the whitelist are replaced, never changed, so whoever holds one sees a consistent catalog. */
  entries: ReadonlyMap<string, Entry> = new Map();
  whitelist: Whitelist;
  endpoints: Endpoints;
  private sources: ReadonlyMap<string, Source> = new Map();
  private readonly middleware: { readonly source: string; readonly defined: Middleware }[] = [];
  private readonly listeners = new Set<() => void>();

  constructor(
    private rules: readonly Rule[] = [],
    endpoints?: EndpointSettings,
  ) {
    this.endpoints = new Endpoints(endpoints);
    this.whitelist = this.buildWhitelist();
  }

  /** The entries that `expose` can name: not the `task_*` tools, nor those of a source with rules of its own. */
  get exposable(): ReadonlyMap<string, Entry> {
    const open = [...this.sources.values()].flatMap(({ rules, entries }) => (rules ? [] : entries));
    return named(open.filter(({ info }) => !info.builtin));
  }

  /** Whether a rule will give them a tool of this name, should an upstream that has yet to answer have one. */
  isAwaitedBy({ caller, shell, endpoint }: Viewer, name: string): boolean {
    if (!this.isAwaited(name) || (endpoint !== undefined && !this.endpoints.includes(endpoint, name)))
      return false;
    const principals = principalsOf(caller);
    return this.rules.some(
      (rule) =>
        reaches(rule, shell) &&
        rule.to.some((principal) => principals.includes(principal)) &&
        rule.tools.some((pattern) => matches(pattern, name)),
    );
  }

  /** A copy without some entries, to check settings against before they take effect. */
  without(isDropped: (entry: Entry) => boolean): Catalog {
    const copy = new Catalog();
    copy.middleware.push(...this.middleware);
    for (const [source, { entries, rules }] of this.sources)
      copy.mount(
        source,
        entries.filter((entry) => !isDropped(entry)),
        rules,
      );
    return copy;
  }

  /**
   * Adds the entries of one source, such as a toolset or an upstream, in place of those it had.
   * @param rules For a source whose own section of the configuration says who may use it. No others reach it.
   * @throws SetupError if a name is taken, leaving the catalog as it was.
   */
  mount(source: string, entries: readonly Entry[], rules?: readonly Rule[]): void {
    const sources = new Map(this.sources).set(source, { entries, rules });
    const byName = new Map<string, Entry>();
    for (const [owner, mounted] of sources) {
      for (const entry of mounted.entries) {
        const { name } = entry.info;
        if (byName.has(name)) {
          const first = [...sources].find(([, other]) =>
            other.entries.some(({ info }) => info.name === name),
          );
          throw new SetupError(
            `"${name}" is defined twice, by ${first?.[0] ?? owner} and ${owner}. Rename one.`,
          );
        }
        byName.set(name, entry);
      }
    }
    this.sources = sources;
    this.entries = byName;
    this.changed();
  }

  /** Adds middleware inside what is there already. Do it before the first call. */
  use(source: string, middleware: readonly Middleware[]): void {
    this.middleware.push(...middleware.map((defined) => ({ source, defined })));
  }

  /** Outermost first. The `task_*` tools have none: what they pass on has been through its own tool's. */
  middlewareFor(entry: Entry): Middleware[] {
    if (entry.info.builtin || entry.isCompletion) return [];
    const only = named([entry]);
    const all = this.middleware.map(({ defined }) => defined);
    return all.filter(({ tools }) => tools.some((pattern) => namesMatching(pattern, only).length > 0));
  }

  /** Whether middleware or Nest's enhancers run around the handler. */
  isWrapped(entry: Entry): boolean {
    return (entry.enhancers !== undefined && !entry.isCompletion) || this.middlewareFor(entry).length > 0;
  }

  setRules(rules: readonly Rule[], endpoints?: EndpointSettings): void {
    this.endpoints = new Endpoints(endpoints);
    this.rules = rules;
    this.changed();
  }

  /** Calls `listener` after the tools or the rules have changed. Returns the way to stop. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** @throws SetupError if a tool's `uses` or a middleware's `tools` names something that it cannot have. */
  checkReferences(): void {
    const wrappable = named([...this.entries.values()].filter(({ info }) => !info.builtin));
    for (const { source, defined } of this.middleware) {
      for (const pattern of defined.tools) {
        if (pattern === '*' || namesMatching(pattern, wrappable).length > 0 || this.mayComeLater(pattern))
          continue;
        const hint = didYouMean(pattern, wrappable.keys());
        throw new SetupError(
          `A middleware in ${source} is for ${quote(pattern)}, which matches no tool.${hint}`,
        );
      }
    }
    for (const entry of this.entries.values()) {
      for (const name of entry.uses) {
        const used = this.entries.get(name);
        if (!used && this.mayComeLater(name)) continue;
        const problem = used
          ? useProblem(entry, used, this.entries)
          : `does not exist.${didYouMean(name, this.entries.keys())}`;
        if (problem) throw new SetupError(`The tool "${entry.info.name}" uses "${name}", which ${problem}`);
      }
    }
  }

  private buildWhitelist(): Whitelist {
    const ownRules = [...this.sources.values()].flatMap(({ rules, entries }) =>
      rules ? { rules, entries: named(entries) } : [],
    );
    return new Whitelist([{ rules: this.rules, entries: this.exposable }, ...ownRules], this.entries);
  }

  private changed(): void {
    this.whitelist = this.buildWhitelist();
    for (const listener of this.listeners) listener();
  }
}

function named(entries: readonly Entry[]): ReadonlyMap<string, Entry> {
  return new Map(entries.map((entry) => [entry.info.name, entry]));
}

/** Why one tool may not call another, if it may not. Effects count along the whole chain of `uses`. */
export function useProblem(
  user: Entry,
  used: Entry,
  entries: ReadonlyMap<string, Entry>,
): string | undefined {
  if (used.info.builtin) return 'is only for callers.';
  if (user.info.effect !== 'read') return undefined;
  const reached = new Set([used]);
  for (const { info, uses } of reached) {
    if (info.usesCallerTools && info.effect === 'idempotent')
      return `may lead to any of the caller's write tools. Change the effect of "${user.info.name}".`;
    if (info.effect === 'write') {
      const problem = info === used.info ? 'is a write tool' : `leads to the write tool "${info.name}"`;
      return `${problem}. A read tool cannot use one: change the effect of "${user.info.name}".`;
    }
    for (const next of uses.flatMap((name) => entries.get(name) ?? [])) reached.add(next);
  }
  return undefined;
}

const callerToolLists = new WeakMap<View, Map<Entry, readonly ToolInfo[]>>();

/** What a tool with `uses: 'caller'` may call. It is the same array for as long as the caller's view lasts. */
export function callerTools(user: Entry, view: View, catalog: Catalog): readonly ToolInfo[] {
  const lists = callerToolLists.get(view) ?? new Map<Entry, readonly ToolInfo[]>();
  const mayCall = ({ name, mounted }: ToolInfo) => {
    const used = catalog.entries.get(name);
    return used && name !== user.info.name && !mounted?.isAppOnly && !useProblem(user, used, catalog.entries);
  };
  const tools = lists.get(user) ?? view.tools.filter(mayCall);
  callerToolLists.set(view, lists.set(user, tools));
  return tools;
}
