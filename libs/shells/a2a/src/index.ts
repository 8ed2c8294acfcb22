import { defineShell } from 'tercet/shell';
import { Cards } from './card/cards.js';
import { deliverer } from './deliver.js';
import { checkOptions, options } from './options.js';
import { httpJsonRefusal, httpJsonRoutes } from './wire/http-json.js';
import { jsonRpcRefusal, jsonRpcRoutes } from './wire/json-rpc.js';

export default defineShell({
  name: 'a2a',
  options,
  check: checkOptions,
  async open(site, settings) {
    const agent = { site, options: settings, cards: await Cards.open(site, settings) };
    const rpcRoutes = jsonRpcRoutes(agent);
    return {
      routes: [...rpcRoutes, ...httpJsonRoutes(agent), ...agent.cards.routes],
      refuse(error, request) {
        const isRpc = rpcRoutes.some(
          ({ method, path }) => method === request.method && path === request.path,
        );
        return isRpc ? jsonRpcRefusal(error, request) : httpJsonRefusal(error, request);
      },
      deliver: deliverer(site),
    };
  },
});
