import { staffProblem } from '#access';
import { didYouMean, namesMatching, quote, type Catalog } from '#core';
import { isStoreUrl } from '#store';
import { actsAsCaller } from '#upstreams';
import { compileConditions, pointlessConditions } from './check-conditions.js';
import type { Configuration, Problem } from './configuration.js';
import type { Path } from './source.js';
import type { Settings } from './settings.js';

/** In a reload, tells the names that may come to exist at the next restart. */
export interface Pending {
  tool(pattern: string): boolean;
  readonly shells: boolean;
}

/**
 * Checks that every tool and shell that the whitelist names exists. A name that matches nothing is nearly always a
 * typing mistake, and would silently hide a tool or drop an approval.
 */
export function crossCheck(configuration: Configuration, catalog: Catalog, pending?: Pending): void {
  const tools = catalog.exposable;
  const { shellNames } = configuration;
  const problems: Problem[] = [];
  const checkNames = (patterns: readonly string[], among: typeof tools, path: Path) =>
    patterns.forEach((pattern, position) => {
      if (namesMatching(pattern, among).length > 0 || catalog.mayComeLater(pattern)) return;
      if (pending?.tool(pattern)) return;
      const unexposable = catalog.entries.get(pattern)?.info;
      const why = unexposable?.builtin
        ? 'whoever may use any tool has it'
        : 'its own section says who may use it';
      const message = unexposable
        ? `"${pattern}" needs no rule: ${why}.`
        : `no tool matches ${quote(pattern)}.${didYouMean(pattern, tools.keys())}`;
      problems.push({ path: [...path, 'tools', position], message });
    });
  for (const [name, endpoint] of Object.entries(configuration.settings.endpoints))
    checkNames(endpoint.tools, catalog.entries, ['endpoints', name]);
  const checkShells = (via: readonly string[] | undefined, path: Path) =>
    via?.forEach((shell, position) => {
      if (shellNames.includes(shell) || pending?.shells) return;
      const message = `there is no shell ${quote(shell)}.${didYouMean(shell, shellNames)}`;
      problems.push({ path: [...path, 'via', position], message });
    });
  configuration.settings.expose.forEach((rule, index) => {
    checkNames(rule.tools, tools, ['expose', index]);
    checkShells(rule.via, ['expose', index]);
  });
  checkShells(configuration.settings.directory?.via, ['directory']);
  problems.push(...compileConditions(configuration, catalog), ...pointlessConditions(configuration, catalog));
  problems.push(
    ...replicaProblems(configuration.settings),
    ...tokenProblems(configuration.settings, catalog),
  );
  const { admin, auth } = configuration.settings;
  admin.staff.forEach((entry, index) => {
    const message = typeof entry === 'string' ? staffProblem(entry, auth) : undefined;
    if (message) problems.push({ path: ['admin', 'staff', index], message });
  });
  if (problems.length > 0) throw configuration.error(problems);
  catalog.checkReferences();
}

const CHILD_ON_REPLICAS =
  'must state its "isolation", as replicas can share this store. Each replica and worker runs children of its ' +
  'own, on one disk, so a server that keeps state for a caller belongs behind HTTP, as "mcp". For one that keeps none, ' +
  'write "isolation: shared". For a child of each caller in each process, write "isolation: caller".';

/** What upstreams need to have said once there may be several processes. */
function* replicaProblems({ store, upstreams, publicUrl, secrets }: Settings): Iterable<Problem> {
  if (!isStoreUrl(store)) return;
  for (const [name, upstream] of Object.entries(upstreams)) {
    const problem = (text: string) => ({
      path: ['upstreams', name],
      message: `the upstream "${name}" ${text}`,
    });
    if ((upstream.command ?? upstream.mcpServers) && !upstream.isolation) yield problem(CHILD_ON_REPLICAS);
    if (!actsAsCaller(upstream)) continue;
    if (!publicUrl)
      yield problem(
        'acts as the caller, so set "publicUrl". Assertions and links must name one gateway, whichever process makes them.',
      );
    if (secrets.length === 0)
      yield problem(
        'acts as the caller, so set "secrets". Otherwise whoever reads the store could sign assertions and open grants.',
      );
  }
}

function* tokenProblems({ upstreams }: Settings, catalog: Catalog): Iterable<Problem> {
  const withTokens = Object.keys(upstreams).filter(
    (name) => upstreams[name]?.oauth ?? upstreams[name]?.identity,
  );
  for (const { info, upstreams: wanted = [] } of catalog.entries.values()) {
    for (const name of wanted.filter((each) => !withTokens.includes(each))) {
      const message = `the tool "${info.name}" wants the token of ${quote(name)}, which is no upstream with "oauth" or "identity".`;
      yield { path: ['upstreams'], message: message + didYouMean(name, withTokens) };
    }
  }
}
