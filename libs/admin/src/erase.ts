import { z } from 'zod';
import { bodyOf, json, problem } from 'tercet/shell';
import type { Configuration, Policy } from '#config';
import {
  isInScope,
  principal,
  tenantName,
  TercetError,
  type CallerIdentity,
  type Observer,
  type Store,
} from '#core';
import { loadDirectory } from '#directory';
import type { RouteGroup } from '#http';
import type { Engine } from '#tasks';
import { eraseCallerRecords, type Upstreams } from '#upstreams';
import { OPERATOR_API_HEADER, operatorRoute } from './operator.js';

export interface EraseDependencies {
  readonly configuration: Configuration;
  readonly policy: Pick<Policy, 'operatorScope'>;
  readonly engine: Engine;
  readonly store: Store;
  readonly upstreams: Pick<Upstreams, 'forget'>;
  readonly observer: Observer;
}

const eraseRequest = z.strictObject({
  caller: z
    .string()
    .refine((id) => principal.safeParse(id).success && !/^(?:anyone|group:|scope:|did:.*\*$)/.test(id), {
      error: "expected one caller's id, such as key:<id>, jwt:<id>/<subject>, proxy:<user> or a DID",
    }),
  tenant: tenantName.optional(),
});

export type Erased = Awaited<ReturnType<typeof removeStored>>;

/** Removes what is stored for one caller in the operator's scope. */
export function eraseRoutes(dependencies: EraseDependencies): RouteGroup {
  const route = operatorRoute(dependencies.policy, 'POST', '/api/erase', async (request, scope) => {
    const { caller: id, tenant = scope === 'all' ? undefined : scope.tenant } = bodyOf(request, eraseRequest);
    if (!isInScope(scope, { tenant }))
      throw new TercetError('forbidden', "Only those in admin.staff may erase another tenant's caller.");
    const subject = { id, tenant };
    const { caller, shell, address, requestId } = request.origin;
    let outcome = 'partly_erased';
    try {
      const erased = await removeStored(dependencies, subject);
      if (erased.tasks_left.length === 0) outcome = 'erased';
      return json(erased, { headers: OPERATOR_API_HEADER });
    } finally {
      dependencies.observer.observe({ event: 'action', outcome, caller, subject, shell, address, requestId });
    }
  });
  return { name: 'admin', refuse: problem, routes: [route] };
}

/** Anything else that comes to be stored for a caller must be removed here too. */
async function removeStored(
  { configuration, engine, store, upstreams }: EraseDependencies,
  caller: CallerIdentity,
) {
  const { erased, canceled, left } = await engine.erase(caller, configuration.shellNames);
  const { directory } = configuration.settings;
  const registry = directory && new (await loadDirectory()).Registry(store, directory, caller.tenant);
  return {
    caller: caller.id,
    tenant: caller.tenant,
    tasks: erased,
    tasks_canceled: canceled,
    tasks_left: left,
    directory_entries: (await registry?.erase(caller.id)) ?? 0,
    upstream_records: await eraseCallerRecords(store, caller, () => upstreams.forget(caller)),
  };
}
