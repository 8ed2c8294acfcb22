import type { Explanation, KeyHolder, NeededApprovals, RuleSummary, UsedTool } from '#admin';
import { printLines, printTable } from './terminal.js';

export function printExplanation(explanation: Explanation & KeyHolder, hasInput: boolean): void {
  const { caller, key, tool, shells, rules, rateLimits, through, uses } = explanation;
  const memberships = [
    ...(key === undefined ? [] : [`the key at ${key}`]),
    ...(caller.tenant === undefined ? [] : [`tenant ${caller.tenant}`]),
    ...caller.groups.map((name) => `group:${name}`),
    ...caller.scopes.map((name) => `scope:${name}`),
  ];
  printLines(
    `${caller.id}${memberships.length > 0 ? ` (${memberships.join(', ')})` : ''} calling ${tool}:\n`,
  );
  printTable(
    shells.map(({ shell, allowed, dependsOnInput, advertised, reason }) => [
      `  ${shell}`,
      dependsOnInput ? 'depends' : allowed ? 'allowed' : 'denied',
      advertised ? `${reason} (advertised)` : reason,
    ]),
  );

  const conditions = rules.filter(({ value }) => value !== undefined);
  if (conditions.length > 0) {
    printLines('\nConditions:\n');
    printTable(conditions.map(conditionRow));
  }
  const notes = [
    ...(conditions.some(({ value }) => value === 'unknown')
      ? ['Give --input to decide those that depend on it.']
      : []),
    ...rateLimits.map((limit) => `Limited to ${limit}.`),
    ...holds(explanation).map((until) => `${hasInput ? 'This' : 'Each'} call is held ${until}.`),
    ...through.map((user) => `The caller may use ${user}, which can call it.`),
    ...uses.flatMap(usedToolNotes),
  ];
  if (notes.length > 0) printLines(`\n${notes.join('\n')}`);
}

function conditionRow({ at, when = '', value, error }: RuleSummary): string[] {
  const shown = value === 'unknown' ? 'depends' : String(value);
  return [`  ${at}`, shown, `${when.replace(/\s*\n\s*/g, ' ')}${error ? `  (${error})` : ''}`];
}

function holds({ approvals, conditionalApprovals }: NeededApprovals): string[] {
  const until = (approvers: readonly string[]) => `until ${approvers.join(' or ')} approves`;
  return [
    ...approvals.map(until),
    ...conditionalApprovals.map(({ approvers, when }) => `${until(approvers)}, if ${when}`),
  ];
}

function usedToolNotes(used: UsedTool): string[] {
  if (used.refused) return [`It can call ${used.tool}, which the caller's own rules refuse.`];
  return holds(used).map((until) => `It can call ${used.tool}, which is held ${until}.`);
}
