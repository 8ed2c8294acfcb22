import type { Connect } from './client.js';
import { send, sendRpc } from './exchange.js';

interface Description {
  readonly interfaces: { content?: { methods: { name: string }[] } }[];
}

export const anp: Connect = (target) => ({
  async list() {
    const { interfaces } = await send<Description>(target, '/anp/ad.json');
    return interfaces.flatMap(({ content }) => content?.methods ?? []).map(({ name }) => name);
  },
  call: (method, params) => sendRpc(target, '/anp/rpc', { method, params }),
});
