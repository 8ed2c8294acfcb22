import { isDeepStrictEqual } from 'node:util';
import {
  conditionOf,
  didYouMean,
  namesMatching,
  principalsOf,
  quote,
  reaches,
  type Catalog,
  type Rule,
} from '#core';
import type { Configuration, Problem } from './configuration.js';
import type { Settings } from './settings.js';

/** Compiles each `when` for each tool that its rule names now. A tool that does not fit one refuses the rule's callers. */
export function compileConditions({ settings }: Configuration, catalog: Catalog): Problem[] {
  if (settings.expose.every(({ when }) => when === undefined)) return [];
  const tools = catalog.exposable;
  return settings.expose.flatMap((rule, index) => {
    const message = compileProblem(rule, tools) ?? claimProblem(rule, settings.auth);
    return message ? { path: ['expose', index, 'when'], message } : [];
  });
}

function compileProblem(rule: Rule, tools: Catalog['exposable']): string | undefined {
  const condition = conditionOf(rule);
  if (!condition) return undefined;
  const general = condition.problem();
  if (general) return `in this condition, ${general}`;
  for (const name of rule.tools.flatMap((pattern) => namesMatching(pattern, tools))) {
    const problem = condition.problem(tools.get(name));
    if (problem) return `this condition does not fit the input of "${name}": ${problem}`;
  }
  return undefined;
}

/** A test for a claim that nobody can have is always false, which could drop an approval or admit too many. */
function claimProblem(rule: Rule, { apiKeys, jwt, proxy }: Settings['auth']): string | undefined {
  const given = [
    ...jwt.flatMap(({ claims }) => claims.keep),
    ...[...apiKeys, proxy?.headers].flatMap((source) => Object.keys(source?.claims ?? {})),
  ];
  // Then claims can come only from an application's own code, through `TercetService.call`.
  if (given.length === 0 && jwt.length === 0 && !proxy) return undefined;
  const absent = conditionOf(rule)?.claims.find((name) => !given.includes(name));
  if (absent === undefined) return undefined;
  const fix =
    didYouMean(absent, given) ||
    " List it in an issuer's claims.keep, a key's claims or the proxy's headers.claims.";
  return `this condition reads the claim ${quote(absent)}, which no credential gives.${fix}`;
}

/** Rules only grant. Whoever writes a condition beside a rule that grants the same without one has restricted nothing. */
export function pointlessConditions(configuration: Configuration, catalog: Catalog): Problem[] {
  const { expose } = configuration.settings;
  const { exposable } = catalog;
  // A pattern that may match more later stands for itself, so only a pattern that is as wide covers it.
  const toolsOf = (pattern: string) => {
    const names = namesMatching(pattern, exposable);
    return names.length === 0 || catalog.mayComeLater(pattern) ? [pattern] : names;
  };
  return expose.flatMap((rule, index) => {
    if (rule.when === undefined) return [];
    const others = rulesGrantingAll(rule, rule.tools.flatMap(toolsOf), configuration);
    if (others.length === 0) return [];
    const places = others.map((other) => configuration.source.locate(['expose', expose.indexOf(other)]));
    const message = `this condition changes nothing, because the same is granted without one at ${[...new Set(places)].join(' and ')}. Rules only grant: narrow that rule, or remove this one.`;
    return { path: ['expose', index, 'when'], message };
  });
}

/** The rules with no condition that, between them, do all that this one does. None if anything is left to it. */
function rulesGrantingAll(rule: Rule, tools: readonly string[], configuration: Configuration): Rule[] {
  // Such a limit counts only the calls that meet the condition, so no other rule's is the same.
  if (rule.rateLimit) return [];
  const candidates = configuration.settings.expose.filter(
    ({ when, approvers }) =>
      when === undefined &&
      (!rule.approvers || isDeepStrictEqual(approvers?.toSorted(), rule.approvers.toSorted())),
  );
  const shells = configuration.shellNames.filter((shell) => reaches(rule, shell));

  const found = new Set<Rule>();
  for (const names of rule.to.flatMap((principal) => namesOfEach(principal, configuration))) {
    const theirs = candidates.filter(({ to }) => to.some((name) => names.includes(name)));
    for (const tool of tools) {
      const only = new Map([[tool, true]]);
      const onTool = theirs.filter((other) =>
        other.tools.some((each) => namesMatching(each, only).length > 0),
      );
      for (const shell of shells) {
        const other = onTool.find((each) => reaches(each, shell));
        if (!other) return [];
        found.add(other);
      }
    }
  }
  return [...found];
}

/** For each caller that an entry of `to` is known to stand for, every entry that names them. Only keys have known groups. */
function namesOfEach(id: string, { settings }: Configuration): string[][] {
  const keys = settings.auth.apiKeys.filter((key) => `key:${key.id}` === id);
  return (keys.length > 0 ? keys : [{ groups: [], scopes: [] }]).map(({ groups, scopes }) =>
    principalsOf({ id, groups, scopes, claims: {} }),
  );
}
