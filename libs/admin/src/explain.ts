import { callerNamed } from '#access';
import { BUILT_IN_SHELLS, type Configuration } from '#config';
import { conditionOf, copyJson, describeLimit, didYouMean, isAmong, isServedOn, principalsOf } from '#core';
import { quote, reaches, repairFor, SetupError, TercetError } from '#core';
import type { Approvals, Caller, Catalog, Checked, Entry, JsonObject, Rule, ToolInfo } from '#core';

export interface Verdict {
  readonly shell: string;
  /** Whether the caller's listing has the tool. */
  readonly listed: boolean;
  /** Whether a call with the given input is admitted or, with none given, whether any call may be. */
  readonly allowed: boolean;
  /** Set if no input was given, and only a condition on it can admit the call. */
  readonly dependsOnInput?: true;
  /** Whether the shell's public card names the tool. */
  readonly advertised: boolean;
  readonly reason: string;
}

export interface RuleSummary {
  /** As `file:line`. */
  readonly at: string;
  readonly to: readonly string[];
  readonly via: readonly string[];
  /** The entries of `to` that name the caller. */
  readonly matches: readonly string[];
  readonly when?: string;
  /** The value of `when`, if the rule names the caller. It is `unknown` if it needs an input. */
  readonly value?: boolean | 'unknown' | 'error';
  /** Why `when` cannot be evaluated. */
  readonly error?: string;
}

/** Who must approve a caller's calls of one tool. */
export interface NeededApprovals {
  readonly approvals: Approvals;
  /** Those that depend on an input that is not known. */
  readonly conditionalApprovals: readonly { readonly approvers: readonly string[]; readonly when: string }[];
}

export interface UsedTool extends NeededApprovals {
  readonly tool: string;
  /** Whether the caller's own rules on it refuse every call. */
  readonly refused: boolean;
}

/** What the rules on one tool say of a caller. The approvals hold on every shell, whichever a rule's `via` names. */
export interface Access extends NeededApprovals {
  readonly caller: Caller;
  readonly tool: string;
  /** On any shell. */
  readonly allowed: boolean;
  readonly shells: readonly Verdict[];
  /** Every rule that names the tool. */
  readonly rules: readonly RuleSummary[];
  readonly rateLimits: readonly string[];
}

export interface Explanation extends Access {
  /** The caller's tools that lead to this one by `uses`, which needs no rule. */
  readonly through: readonly string[];
  /** The tools that this one leads to by `uses`. */
  readonly uses: readonly UsedTool[];
}

export interface KeyHolder {
  readonly caller: Caller;
  /** Where their key is configured, as `file:line`. Set only if its id stands for callers who differ. */
  readonly key?: string;
}

/** A rule that has a say in a call, with the value of its condition. One with no condition is true. */
interface Evaluated extends Pick<RuleSummary, 'error'> {
  readonly rule: Rule;
  readonly value: NonNullable<RuleSummary['value']>;
}

const NOT_MOUNTED = 'its upstream is down, or it is withheld until "tercet lock" accepts it';
const MAX_RULES_IN_REASON = 5;
const NO_APPROVALS: NeededApprovals = { approvals: [], conditionalApprovals: [] };

/** Everyone whom a caller's id stands for. Keys share an id during a rotation, and may differ in groups, scopes or claims. */
export function keyHolders({ settings: { auth }, source }: Configuration, named: Caller): KeyHolder[] {
  const { id, tenant } = named;
  const distinct = new Map<string, KeyHolder>();
  for (const [index, key] of auth.apiKeys.entries()) {
    if (`key:${key.id}` !== id || key.tenant !== tenant) continue;
    const caller = callerNamed(id, { groups: [], scopes: [], tenant }, { ...auth, apiKeys: [key] });
    distinct.set(JSON.stringify(caller), { caller, key: source.locate(['auth', 'apiKeys', index]) });
  }
  return distinct.size > 1 ? [...distinct.values()] : [{ caller: named }];
}

/** Checks an input as a call would, repairs included. */
export async function checkInput(
  { settings }: Configuration,
  entry: Entry,
  sent: JsonObject,
): Promise<Checked> {
  const checked = await entry.input.check(copyJson(sent));
  const repaired = checked.issues ? repairFor(entry, sent, settings.limits.depth) : sent;
  return repaired === sent ? checked : entry.input.check(repaired);
}

/**
 * Says why a caller may or may not use a tool, directly or through another.
 * @param input What the handler would get, if that is known.
 */
export function explain(
  configuration: Configuration,
  catalog: Catalog,
  caller: Caller,
  tool: string,
  input?: unknown,
): Explanation {
  const { whitelist, entries } = catalog;
  const entry = entries.get(tool);
  if (!entry && !catalog.mayComeLater(tool))
    throw new SetupError(`There is no tool ${quote(tool)}.${didYouMean(tool, entries.keys())}`);

  const access = accessTo(configuration, catalog, caller, tool, input);
  const through = [...entries.values()]
    .filter((other) => usedBy(catalog, other).has(tool))
    .filter((other) => configuration.shellNames.some((shell) => whitelist.allows(caller, shell, other)))
    .map(({ info }) => info.name);
  const used = entry && access.allowed ? [...usedBy(catalog, entry)] : [];
  return {
    ...access,
    ...(!access.allowed && through.length === 0 && NO_APPROVALS),
    through,
    uses: used.flatMap((name) => entries.get(name) ?? []).map((each) => usedTool(catalog, caller, each)),
  };
}

/** The verdicts come from the whitelist, and only the reasons from here. */
export function accessTo(
  configuration: Configuration,
  catalog: Catalog,
  caller: Caller,
  tool: string,
  input?: unknown,
): Access {
  const { whitelist, entries } = catalog;
  const { shellNames } = configuration;
  const entry = entries.get(tool);
  const evaluated = entry ? evaluateRules(catalog, caller, entry, input) : [];
  const own = evaluated.filter(({ rule }) => isAmong(caller, rule.to));
  const names = principalsOf(caller);
  const rules = whitelist.rulesOn(tool).map((rule): RuleSummary => {
    const index = configuration.settings.expose.indexOf(rule);
    const { value, error } = own.find((each) => each.rule === rule) ?? {};
    return {
      at:
        index < 0
          ? "the tool's own section of the configuration"
          : configuration.source.locate(['expose', index]),
      to: rule.to,
      via: shellNames.filter((shell) => reaches(rule, shell)),
      matches: rule.to.filter((name) => names.includes(name)),
      ...(rule.when !== undefined && { when: rule.when, value, error }),
    };
  });

  const shells = shellNames.map((shell): Verdict => {
    const unserved = entry && whyNotServed(shell, entry.info);
    if (!entry || unserved)
      return { shell, listed: false, allowed: false, advertised: false, reason: unserved ?? NOT_MOUNTED };
    const listed = whitelist.allows(caller, shell, entry);
    const advertised = whitelist.advertised(shell).find(tool) !== undefined;
    if (entry.info.builtin)
      return { shell, listed, allowed: listed, advertised, reason: builtinReason(tool) };
    const onShell = evaluated.filter(({ rule }) => reaches(rule, shell));
    const allowed =
      listed &&
      (input === undefined
        ? !evaluated.some(isError) && onShell.some(mayCount)
        : passes(() => whitelist.checkConditions({ caller, entry, shell }, input)));
    const depends = allowed && !onShell.some(({ value }) => value === true);
    const reason = reasonOn(shell, rules);
    return { shell, listed, allowed, ...(depends && { dependsOnInput: true }), advertised, reason };
  });

  const allowed = shells.some((verdict) => verdict.allowed);
  const rateLimits = own.filter(mayCount).flatMap(limitOf);
  return { caller, tool, allowed, shells, rules, rateLimits, ...approvalsOf(evaluated) };
}

/** Why no rule can open an entry on a shell, if none can. A shell of one's own may serve any kind. */
export function whyNotServed(shell: string, info: ToolInfo): string | undefined {
  if (!isServedOn(shell, info)) return "it is an app's own tool, and only MCP has apps";
  const hasOnlyTools = shell !== 'mcp' && BUILT_IN_SHELLS.includes(shell);
  return hasOnlyTools && info.kind !== 'tool' ? `only MCP has ${info.kind}s` : undefined;
}

/** The caller's own rules on a tool or, if they have none, the approvals that `ctx.call` would hold them to. */
function evaluateRules({ whitelist }: Catalog, caller: Caller, entry: Entry, input?: unknown): Evaluated[] {
  const own = whitelist.rulesFor(caller, entry.info.name);
  const isOwn = own.length > 0;
  const rules = isOwn ? own : whitelist.rulesOn(entry.info.name).filter(({ approvers }) => approvers);
  return rules.map((rule) => {
    const condition = conditionOf(rule);
    if (!condition) return { rule, value: true };
    const value = condition.evaluate(entry, isOwn ? caller : undefined, input);
    const needsInput = condition.readsInput && input === undefined;
    if (typeof value === 'boolean') return { rule, value };
    if (value === 'unknown') return { rule, value: needsInput ? value : true };
    // An input might decide the condition before it comes to the part that fails.
    if (needsInput && !condition.problem(entry)) return { rule, value: 'unknown' };
    return { rule, value: 'error', error: value.detail };
  });
}

const isError = ({ value }: Evaluated) => value === 'error';
const mayCount = ({ value }: Pick<RuleSummary, 'value'>) => value !== false && value !== 'error';

function passes(check: () => unknown): boolean {
  try {
    check();
    return true;
  } catch (error) {
    if (error instanceof TercetError) return false;
    throw error;
  }
}

function limitOf({ rule: { rateLimit, when }, value }: Evaluated): string[] {
  if (!rateLimit) return [];
  return [`${describeLimit(rateLimit)}${value === 'unknown' && when ? ` when ${when}` : ''}`];
}

function approvalsOf(evaluated: readonly Evaluated[]): NeededApprovals {
  return {
    approvals: evaluated.flatMap(({ rule, value }) =>
      rule.approvers && value === true ? [rule.approvers] : [],
    ),
    conditionalApprovals: evaluated.flatMap(({ rule: { approvers, when }, value }) =>
      approvers && when && value === 'unknown' ? { approvers, when } : [],
    ),
  };
}

/** Its input is whatever the calling tool makes it, so is never known here. */
function usedTool(catalog: Catalog, caller: Caller, entry: Entry): UsedTool {
  const tool = entry.info.name;
  const evaluated = evaluateRules(catalog, caller, entry);
  const isNamed = catalog.whitelist.rulesFor(caller, tool).length > 0;
  const refused = evaluated.some(isError) || (isNamed && !evaluated.some(mayCount));
  return { tool, refused, ...(refused ? NO_APPROVALS : approvalsOf(evaluated)) };
}

function reasonOn(shell: string, rules: readonly RuleSummary[]): string {
  function each(some: readonly RuleSummary[], say: (rule: RuleSummary) => string): string {
    const said = some.slice(0, MAX_RULES_IN_REASON).map((rule) => `${rule.at} ${say(rule)}`);
    return [...said, ...(some.length > said.length ? [`and ${some.length - said.length} more`] : [])].join(
      '; ',
    );
  }
  const own = rules.filter(({ matches }) => matches.length > 0);
  const onShell = own.filter(({ via }) => via.includes(shell));
  const failing = own.filter(({ value }) => value === 'error');
  if (rules.length === 0) return 'no rule names the tool';
  if (own.length === 0) return each(rules, ({ to }) => `is only for ${to.join(', ')}`);
  if (onShell.length === 0) return each(own, ({ via }) => `is only for ${via.join(', ')}`);
  if (failing.length > 0) return each(failing, () => 'has a condition that cannot be evaluated');
  return (
    each(
      onShell.filter(mayCount),
      ({ matches, value }) => `names ${matches.join(', ')}${value === 'unknown' ? ', for some inputs' : ''}`,
    ) || each(onShell, () => 'has a condition that is false')
  );
}

function builtinReason(tool: string): string {
  return `it comes with any tool on the shell${tool === 'task_list' ? ', unless the caller is anonymous' : ''}`;
}

/** The names of all the tools that one leads to. */
function usedBy({ entries }: Catalog, { uses }: Entry): Set<string> {
  const reached = new Set(uses);
  for (const name of reached) for (const used of entries.get(name)?.uses ?? []) reached.add(used);
  return reached;
}
