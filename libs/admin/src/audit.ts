import { z } from 'zod';
import { json, paging, problem, queryOf } from 'tercet/shell';
import type { Policy } from '#config';
import { duration, isInScope, tenantName } from '#core';
import type { RouteGroup } from '#http';
import type { Audit, AuditTrail } from '#telemetry';
import { OPERATOR_API_HEADER, operatorRoute } from './operator.js';

const time = z.union(
  [
    z.union([z.iso.datetime({ offset: true }), z.iso.date()]).transform((text) => Date.parse(text)),
    duration.transform((ago) => Date.now() - ago),
  ],
  { error: 'expected a time such as 2026-03-01T09:00:00Z, a date in UTC, or how long ago, such as 2h' },
);

const auditQuery = z
  .strictObject({
    since: time,
    until: time,
    caller: z.string(),
    tenant: tenantName,
    tool: z.string(),
    outcome: z.string(),
    request: z.string(),
    task: z.string(),
    ...paging,
  })
  .partial();

/** Searches the stored audit trail, within the operator's scope. */
export function auditRoutes(
  audit: Audit,
  trail: AuditTrail,
  policy: Pick<Policy, 'operatorScope'>,
): RouteGroup {
  const route = operatorRoute(policy, 'GET', '/api/audit', async (request, scope) => {
    const query = queryOf(request, auditQuery);
    const tenant = scope === 'all' ? query.tenant : (scope.tenant ?? null);
    const isOutOfScope = query.tenant !== undefined && !isInScope(scope, query);
    // So that the search finds all that this process has done so far.
    audit.flush();
    const page = isOutOfScope ? undefined : await trail.search({ ...query, tenant });
    return json(
      { records: page?.records ?? [], next_cursor: page?.cursor },
      { headers: { ...OPERATOR_API_HEADER, 'cache-control': 'no-store' } },
    );
  });
  return { name: 'admin', refuse: problem, hasSearches: true, routes: [route] };
}
