import { beforeEach } from '@jest/globals';
import { callerOf } from './caller.js';
import { http, useGateways } from './gateways.js';

/** Gives a way to start replicas that share one store in each test, and to reach each as its callers do. */
export function useReplicas(newStore) {
  const start = useGateways();
  let store;
  beforeEach(() => void (store = newStore()));
  return async (tools, config = {}, parts = ['anp', 'worker']) => {
    const gateway = await start(
      tools,
      { store, ...config, tasks: { backoff: '5ms', drain: '0s', ...config.tasks } },
      parts,
    );
    return {
      ...gateway,
      alice: callerOf(gateway, 'alice'),
      bob: callerOf(gateway, 'bob'),
      operator: (path, body) => http(`${gateway.adminUrl}/api/tasks${path}`, { key: 'olga', body }),
      inbox: async (key) => (await http(`${gateway.url}/approvals`, { key })).body.approvals,
      decide: (key, id, decision, reason) =>
        http(`${gateway.url}/approvals/${id}`, { key, body: { decision, reason } }),
    };
  };
}
