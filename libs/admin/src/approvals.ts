import { z } from 'zod';
import { bodyOf, json, paging, problem, queryOf } from 'tercet/shell';
import type { Policy } from '#config';
import type { Exchange, RouteGroup } from '#http';
import type { Engine } from '#tasks';

const decision = z.strictObject({
  decision: z.enum(['approve', 'reject']),
  reason: z.string().max(1000).optional(),
  requested_at: z.iso.datetime().transform(Date.parse).optional(),
});

/** Where approvers see and decide on calls that wait for approval. The whitelist's rules say who they are; operators have no say. */
export function approvalRoutes(engine: Engine, policy: Pick<Policy, 'isStaff'>): RouteGroup {
  const approver = ({ origin }: Exchange) =>
    engine.approver(origin, policy.isStaff(origin.caller) ? 'all' : undefined);
  const inbox = async (request: Exchange) => {
    const { task, ...page } = queryOf(request, z.strictObject({ task: z.string().optional(), ...paging }));
    if (task) {
      const { call, whyNot } = await approver(request).find(task);
      return json({ approvals: call ? [call] : [], detail: whyNot });
    }
    const { tasks, cursor } = await approver(request).inbox(page);
    return json({ approvals: tasks, next_cursor: cursor });
  };
  const decide = async (request: Exchange) => {
    const body = bodyOf(request, decision);
    return json(
      await approver(request).decide(request.params.id ?? '', body.decision, body.reason, body.requested_at),
    );
  };
  return {
    name: 'approvals',
    refuse: problem,
    routes: [
      { method: 'GET', path: '/approvals', handle: inbox },
      { method: 'POST', path: '/approvals/:id', handle: decide },
    ],
  };
}
