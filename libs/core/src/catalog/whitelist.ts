import { LRUCache } from 'lru-cache';
import { isAnonymous, principalsOf, type Caller } from '../caller.js';
import { conditionOf, type Condition } from '../conditions/load.js';
import { TercetError } from '../errors.js';
import { NO_SUCH_TOOL, type Entry } from './entry.js';
import type { Rule } from './rule.js';
import type { Kind, ToolInfo } from './tool.js';

/** Who must agree to a call: one of each list. */
export type Approvals = readonly (readonly string[])[];

/** What a rule says of a call that it holds. */
export interface ApprovalRule {
  readonly approvers: readonly string[];
  readonly when?: string;
}

interface ResolvedRule {
  readonly rule: Rule;
  readonly position: number;
  readonly names: ReadonlySet<string>;
  readonly condition?: Condition;
}

/** What the whitelist is asked about a call, besides its input. */
export interface Attempt {
  readonly caller: Caller;
  readonly entry: Entry;
  /** Absent where the list in a calling tool's `uses` stands in for a rule. */
  readonly shell: string | undefined;
}

/** Rules, and the only entries that they can name. */
interface RuleSet {
  readonly rules: readonly Rule[];
  readonly entries: ReadonlyMap<string, Entry>;
}

/** The rules that name a caller, found once and then cached. */
interface CallerRules {
  readonly rules: readonly ResolvedRule[];
  /** The key of their view on each shell. The views themselves are in one cache, which bounds their memory. */
  readonly viewKeys: Map<string, string>;
}

const CACHED_VIEW_ENTRIES = 500_000;
const APP_SHELL = 'mcp';

function resolve({ rules, entries }: RuleSet): Omit<ResolvedRule, 'position'>[] {
  const sets = new Map<string, ReadonlySet<string>>();
  return rules.map((rule) => {
    const key = rule.tools.join();
    const names = sets.get(key) ?? new Set(rule.tools.flatMap((pattern) => namesMatching(pattern, entries)));
    sets.set(key, names);
    return { rule, names, condition: conditionOf(rule) };
  });
}

/** A set of rules applied to a set of tools. Neither changes: the catalog makes a new one instead. */
export class Whitelist {
  readonly rules: readonly Rule[];
  private readonly resolved: readonly ResolvedRule[];
  private readonly advertising: readonly ResolvedRule[];
  private readonly builtins: readonly Entry[];
  private readonly byPrincipal = new Map<string, ResolvedRule[]>();
  private readonly byCaller = new WeakMap<Caller, CallerRules>();
  private readonly views = new LRUCache<string, View>({
    maxSize: CACHED_VIEW_ENTRIES,
    sizeCalculation: (view) => view.size + 100,
  });

  constructor(
    ruleSets: readonly RuleSet[],
    private readonly entries: ReadonlyMap<string, Entry>,
  ) {
    this.builtins = [...entries.values()].filter((entry) => entry.info.builtin);
    this.rules = ruleSets.flatMap(({ rules }) => rules);
    this.resolved = ruleSets.flatMap(resolve).map((resolved, position) => ({ ...resolved, position }));
    this.advertising = this.resolved.filter(({ rule }) => rule.advertise);
    for (const resolved of this.resolved) {
      for (const name of resolved.rule.to) {
        const earlier = this.byPrincipal.get(name);
        if (earlier) earlier.push(resolved);
        else this.byPrincipal.set(name, [resolved]);
      }
    }
  }

  /** Whether anything is open to callers without credentials. */
  get admitsAnyone(): boolean {
    return this.byPrincipal.has('anyone');
  }

  /** The rules that name both this caller and this tool, on whichever shell and under whichever condition. */
  rulesFor(caller: Caller, tool: string): Rule[] {
    const rules = [];
    for (const { rule, names } of this.rulesOf(caller).rules) if (names.has(tool)) rules.push(rule);
    return rules;
  }

  /** The rules that name this tool, for whichever caller. */
  rulesOn(tool: string): Rule[] {
    return this.resolved.filter(({ names }) => names.has(tool)).map(({ rule }) => rule);
  }

  /** Whether the caller's listing has the tool. A call must also pass `checkConditions`. */
  allows(caller: Caller, shell: string, entry: Entry): boolean {
    if (entry === NO_SUCH_TOOL) return false;
    const { info } = entry;
    if (!isServedOn(shell, info)) return false;
    if (info.builtin) return this.visibleTo(caller, shell).find(info.name) !== undefined;
    return this.rulesOf(caller).rules.some(
      ({ rule, names, condition }) =>
        names.has(info.name) && reaches(rule, shell) && lists(condition, entry, caller),
    );
  }

  /**
   * Evaluates the caller's rules on a tool, and gives the text of each condition that is met.
   * @param input What the handler will get.
   * @throws TercetError `forbidden` if no rule admits the call, or if any condition cannot be evaluated: that one's
   * rule might be the one that demands approval.
   */
  checkConditions({ caller, entry, shell }: Attempt, input: unknown): string[] {
    const { name } = entry.info;
    const met: string[] = [];
    const messages: string[] = [];
    let [isNamed, isAdmitted] = [false, false];
    for (const { rule, names, condition } of this.rulesOf(caller).rules) {
      if (!names.has(name)) continue;
      isNamed = true;
      // A completion comes before there is an input, and its suggestions could show what the condition withholds.
      if (entry.isCompletion && condition?.readsInput) continue;
      const isMet = !condition || valueOf(condition, entry, caller, input) === true;
      if (isMet && rule.when) met.push(rule.when);
      if (shell !== undefined && !reaches(rule, shell)) continue;
      if (isMet) isAdmitted = true;
      else if (rule.message) messages.push(rule.message);
    }
    if (isAdmitted) return met;
    if (shell === undefined && !isNamed) return this.conditionsNotRuledOut(entry, input);
    const told = [...new Set(messages)].join(' ');
    throw new TercetError('forbidden', told || `No rule lets you use "${name}" with this input.`);
  }

  /**
   * A caller with no rule of their own for a tool can reach it only through `ctx.call`.
   * That must not be a way around approval, so then every rule on the tool counts.
   * @param met From `checkConditions`. A rule with any other condition does not count.
   */
  approvalRulesFor(caller: Caller, tool: string, met: readonly string[]): ApprovalRule[] {
    const own = this.rulesFor(caller, tool);
    const rules = [];
    for (const { approvers, when } of own.length > 0 ? own : this.rulesOn(tool))
      if (approvers && (when === undefined || met.includes(when))) rules.push({ approvers, when });
    return rules;
  }

  approvalsFor(caller: Caller, tool: string, met: readonly string[]): Approvals {
    return this.approvalRulesFor(caller, tool, met).map(({ approvers }) => approvers);
  }

  visibleTo(caller: Caller, shell: string): View {
    const { rules, viewKeys } = this.rulesOf(caller);
    const known = this.views.get(viewKeys.get(shell) ?? '');
    if (known) return known;
    const { key, view } = this.viewOf(rules, shell, caller);
    viewKeys.set(shell, key);
    return view;
  }

  /** What public cards and descriptions name. */
  advertised(shell: string): View {
    return this.viewOf(this.advertising, shell).view;
  }

  /** The conditions of other callers' approvals. They were not written for this caller, so only the input can lift one. */
  private conditionsNotRuledOut(entry: Entry, input: unknown): string[] {
    return this.resolved.flatMap(({ rule: { approvers, when }, names, condition }) => {
      if (!approvers || !when || !condition || !names.has(entry.info.name)) return [];
      return valueOf(condition, entry, undefined, input) === false ? [] : when;
    });
  }

  private rulesOf(caller: Caller): CallerRules {
    let known = this.byCaller.get(caller);
    if (!known) {
      const found = new Set(principalsOf(caller).flatMap((name) => this.byPrincipal.get(name) ?? []));
      known = { rules: [...found].sort((a, b) => a.position - b.position), viewKeys: new Map() };
      this.byCaller.set(caller, known);
    }
    return known;
  }

  private viewOf(candidates: readonly ResolvedRule[], shell: string, caller?: Caller) {
    const rules = candidates
      .filter(({ rule }) => reaches(rule, shell))
      .map((rule) => this.listedBy(rule, caller));
    const anonymous = caller !== undefined && isAnonymous(caller);
    const key = `${anonymous} ${shell === APP_SHELL} ${rules.map((rule) => rule.key).join()}`;
    let view = this.views.get(key);
    if (!view) {
      const names = new Set(rules.flatMap((rule) => [...rule.names]));
      const exposed = [...names]
        .flatMap((name) => this.entries.get(name)?.info ?? [])
        .filter((info) => isServedOn(shell, info));
      const builtins = exposed.some(({ kind }) => kind === 'tool')
        ? this.builtins.map(({ info }) => info)
        : [];
      // Anonymous callers cannot be told apart, so a listing would show each the tasks of all.
      view = new View([...exposed, ...builtins.filter(({ name }) => !anonymous || name !== 'task_list')]);
      this.views.set(key, view);
    }
    return { key, view };
  }

  /** The names that a rule adds to a listing, and a key that is the same whenever they are. */
  private listedBy({ position, names, condition }: ResolvedRule, caller?: Caller) {
    if (!condition || condition.readsInput) return { key: position, names };
    if (!condition.readsTool)
      return lists(condition, NO_SUCH_TOOL, caller) ? { key: position, names } : { key: '', names: [] };
    const listed = [...names].filter((name) =>
      lists(condition, this.entries.get(name) ?? NO_SUCH_TOOL, caller),
    );
    return { key: `${position}(${listed.join(' ')})`, names: listed };
  }
}

/** Only an MCP client can show an app. On any other shell, the app's own tools would reach a model. */
export function isServedOn(shell: string, { mounted }: ToolInfo): boolean {
  return !mounted?.isAppOnly || shell === APP_SHELL;
}

/** A condition that does not read the input decides the listing. Public cards have no caller, so theirs is unknown. */
function lists(condition: Condition | undefined, entry: Entry, caller?: Caller): boolean {
  if (!condition || condition.readsInput) return true;
  const value = condition.evaluate(entry, caller);
  return value === true || value === 'unknown';
}

function valueOf(condition: Condition, entry: Entry, caller: Caller | undefined, input: unknown) {
  // An input that is left out would be unknown, which is not an error.
  const value = condition.evaluate(entry, caller, input ?? null);
  if (typeof value !== 'object') return value;
  const message = `The call is refused, as a condition on "${entry.info.name}" cannot be evaluated: ${value.reason}.`;
  throw new TercetError('forbidden', message);
}

/**
 * The part of the catalog that someone may see on one shell, in a stable order.
 * It never changes, and callers with equal rights share it, so a shell can cache what it encodes from one.
 */
export class View {
  readonly tools: readonly ToolInfo[];
  readonly resources: readonly ToolInfo[];
  readonly prompts: readonly ToolInfo[];
  private readonly byName: ReadonlyMap<string, ToolInfo>;

  constructor(entries: readonly ToolInfo[]) {
    const sorted = entries.toSorted(
      (a, b) => Number(a.builtin) - Number(b.builtin) || (a.name < b.name ? -1 : 1),
    );
    const ofKind = (kind: Kind) => sorted.filter((entry) => entry.kind === kind);
    this.tools = ofKind('tool');
    this.resources = ofKind('resource');
    this.prompts = ofKind('prompt');
    this.byName = new Map(sorted.map((entry) => [entry.name, entry]));
  }

  get size(): number {
    return this.byName.size;
  }

  find(name: string): ToolInfo | undefined {
    return this.byName.get(name);
  }
}

export function reaches(rule: Rule, shell: string): boolean {
  return rule.via?.includes(shell) ?? true;
}

/** The names that one entry of a rule's `tools` stands for. */
export function namesMatching(pattern: string, names: ReadonlyMap<string, unknown>): string[] {
  if (!pattern.includes('*')) return names.has(pattern) ? [pattern] : [];
  const expression = new RegExp(`^${pattern.replace(/[^\w*-]/g, '\\$&').replace(/\*+/g, '.*')}$`);
  return [...names.keys()].filter((name) => expression.test(name));
}

export function matches(pattern: string, name: string): boolean {
  return namesMatching(pattern, new Map([[name, true]])).length > 0;
}
