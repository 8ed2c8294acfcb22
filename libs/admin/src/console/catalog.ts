import { z } from 'zod';
import { callerNamed } from '#access';
import type { Policy } from '#config';
import {
  describeIssues,
  didYouMean,
  exampleInput,
  jsonObject,
  quote,
  reaches,
  searchTools,
  SetupError,
} from '#core';
import type { Caller, Catalog, Entry, JsonObject, ToolInfo } from '#core';
import type { Upstreams } from '#upstreams';
import { accessTo, checkInput, explain, keyHolders, whyNotServed, type KeyHolder } from '../explain.js';

export interface CatalogDependencies {
  readonly catalog: Catalog;
  readonly policy: Policy;
  readonly upstreams: Pick<Upstreams, 'all'>;
}

/** Something half typed is answered with this. As an error, each keystroke would be a refusal in the audit trail. */
interface Mistake {
  readonly problem: string;
}

const PAGE_SIZE = 50;
const MAX_SUMMARY_LENGTH = 160;
const MAX_SUGGESTED_CALLERS = 200;
const MAX_RULES_IN_ROW = 5;
const MAX_NAMES_IN_ROW = 4;

const names = z
  .string()
  .transform((list) => list.match(/[^\s,]+/g) ?? [])
  .default([]);

/** The caller to view the catalog as. It changes only what is shown: nothing is done in that caller's name. */
const viewAs = z.strictObject({
  as: z.string().optional(),
  tenant: z.string().optional(),
  groups: names,
  scopes: names,
  claims: z.string().default('{}'),
});

export const catalogQuery = viewAs.extend({
  q: z.string().optional(),
  only: z.enum(['allowed', 'denied']).optional(),
  cursor: z.coerce.number().int().min(0).default(0),
});

export const explainRequest = viewAs.extend({ tool: z.string(), input: jsonObject.optional() });

function viewersOf(
  { policy: { configuration } }: CatalogDependencies,
  { as, tenant, groups, scopes, claims: text }: z.output<typeof viewAs>,
): KeyHolder[] | Mistake {
  if (as === undefined) return [];
  const claims = parseClaims(text);
  if (!claims) return { problem: 'Write the claims as a JSON object, such as {"region": "eu"}.' };
  try {
    const named = callerNamed(as, { tenant, groups, scopes, claims }, configuration.settings.auth);
    return keyHolders(configuration, named);
  } catch (error) {
    if (error instanceof SetupError) return { problem: error.message };
    throw error;
  }
}

function parseClaims(text: string): JsonObject | undefined {
  try {
    return jsonObject.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

const sortedLists = new WeakMap<Catalog['entries'], readonly ToolInfo[]>();

/** The same array until the catalog changes, so that its search index is built once. */
function sortedTools({ entries }: Catalog): readonly ToolInfo[] {
  const sorted =
    sortedLists.get(entries) ??
    [...entries.values()]
      .flatMap(({ info }) => (info.builtin ? [] : info))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  sortedLists.set(entries, sorted);
  return sorted;
}

/** Any part of a name counts too, since operators paste and abbreviate names. */
async function search(tools: readonly ToolInfo[], query: string): Promise<ToolInfo[]> {
  const part = query.toLowerCase();
  const named = tools.filter(({ name }) => name.toLowerCase().includes(part));
  return [
    ...new Set([
      ...named.sort((a, b) => a.name.length - b.name.length),
      ...(await searchTools(tools, query)),
    ]),
  ];
}

/** One page of the tools, resources and prompts. Those that the viewer is denied are listed too, to ask why. */
export async function listCatalog(dependencies: CatalogDependencies, query: z.output<typeof catalogQuery>) {
  const { catalog, policy, upstreams } = dependencies;
  const { q, only, cursor } = query;
  const viewed = viewersOf(dependencies, query);
  const viewers = 'problem' in viewed ? [] : viewed;
  const all = sortedTools(catalog);
  const found = q ? await search(all, q) : all;

  const { shellNames } = policy.configuration;
  const views = viewers.flatMap(({ caller }) =>
    shellNames.map((shell) => ({ shell, view: catalog.whitelist.visibleTo(caller, shell) })),
  );
  const isListed = (info: ToolInfo) =>
    views.some(({ shell, view }) => view.find(info.name) && !whyNotServed(shell, info));
  const matching =
    only && viewers.length > 0 ? found.filter((info) => isListed(info) === (only === 'allowed')) : found;
  const end = cursor + PAGE_SIZE;
  return {
    shells: shellNames,
    problem: 'problem' in viewed ? viewed.problem : undefined,
    viewers,
    callers: suggestedCallers(dependencies),
    total: all.length,
    reachable: all.filter(isListed).length,

    withheld: upstreams.all.reduce((sum, { absentTools }) => sum + absentTools.length, 0),
    tools: matching.slice(cursor, end).map((info) => rowOf(dependencies, info, viewers)),
    next_cursor: matching.length > end ? String(end) : undefined,
  };
}

function suggestedCallers({ catalog, policy }: CatalogDependencies): string[] {
  const keys = policy.configuration.settings.auth.apiKeys.map(({ id }) => `key:${id}`);
  return [...new Set([...keys, ...catalog.whitelist.rules.flatMap(({ to }) => to)])].slice(
    0,
    MAX_SUGGESTED_CALLERS,
  );
}

function rowOf({ catalog, policy }: CatalogDependencies, info: ToolInfo, viewers: readonly KeyHolder[]) {
  const { name, title, kind, effect, slow, description } = info;
  const { configuration } = policy;
  const served = configuration.shellNames.filter((shell) => !whyNotServed(shell, info));
  const rules = viewers.length > 0 ? [] : catalog.whitelist.rulesOn(name);
  return {
    ...{ name, title, kind, effect, slow },
    summary: description.slice(0, MAX_SUMMARY_LENGTH),
    rules: rules.slice(0, MAX_RULES_IN_ROW).map((rule) => ({
      to: rule.to.slice(0, MAX_NAMES_IN_ROW),
      others: Math.max(0, rule.to.length - MAX_NAMES_IN_ROW),
      via: served.filter((shell) => reaches(rule, shell)),
      when: rule.when,
      held: rule.approvers !== undefined,
    })),
    otherRules: Math.max(0, rules.length - MAX_RULES_IN_ROW),
    access: viewers.map(({ caller, key }) => {
      const { shells, approvals, conditionalApprovals } = accessTo(configuration, catalog, caller, name);
      return { key, shells, approvals, conditionalApprovals };
    }),
  };
}

function entryNamed({ catalog, upstreams }: CatalogDependencies, name: string): Entry | Mistake {
  const entry = catalog.entries.get(name);
  if (entry) return entry;
  const absent = upstreams.all.flatMap(({ absentTools }) => absentTools).find(({ tool }) => tool === name);
  if (absent) return { problem: `${quote(name)} is withheld from everyone. ${absent.reason}` };
  if (catalog.isAwaited(name)) return { problem: `The upstream of ${quote(name)} has not answered yet.` };
  return { problem: `There is no tool ${quote(name)}.${didYouMean(name, catalog.entries.keys())}` };
}

export function describeTool(dependencies: CatalogDependencies, name: string, operator: Caller) {
  const { catalog, policy } = dependencies;
  const entry = entryNamed(dependencies, name);
  if ('problem' in entry) return entry;
  const { info, timeout, attempts, concurrency, uses } = entry;
  const shells = policy.configuration.shellNames.filter((shell) => !whyNotServed(shell, info));
  return {
    ...{ ...info, timeout, attempts, concurrency, uses, shells },
    example: exampleInput(info),
    callers: suggestedCallers(dependencies),
    /** Where the operator may call it, whoever is being viewed. */
    own: shells.filter((shell) => catalog.whitelist.allows(operator, shell, entry)),
  };
}

/** What `tercet explain` says, of the operator unless another caller is named. No tool runs. */
export async function explainCall(
  dependencies: CatalogDependencies,
  asked: z.output<typeof explainRequest>,
  operator: Caller,
) {
  const { catalog, policy } = dependencies;
  const { configuration } = policy;
  const entry = entryNamed(dependencies, asked.tool);
  if ('problem' in entry) return entry;
  const viewers = viewersOf(dependencies, asked);
  if ('problem' in viewers) return viewers;
  const checked = asked.input && (await checkInput(configuration, entry, asked.input));
  if (checked?.issues)
    return { problem: `This input is not valid, whoever sends it. ${describeIssues(checked.issues)}.` };
  const holders: KeyHolder[] = viewers.length > 0 ? viewers : [{ caller: operator }];
  return {
    explanations: holders.map(({ caller, key }) => ({
      ...explain(configuration, catalog, caller, asked.tool, checked?.value),
      key,
    })),
  };
}
