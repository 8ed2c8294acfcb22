import { defineShell, rpcRefusal } from 'tercet/shell';
import { rpcEndpoint } from './rpc.js';

export default defineShell({
  name: 'anp',
  open: (site) => ({
    routes: [{ method: 'POST', path: '/anp/rpc', handle: rpcEndpoint(site) }],
    refuse: (error) => rpcRefusal(error),
  }),
});
