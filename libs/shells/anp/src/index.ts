import { defineShell, rpcRefusal } from 'tercet/shell';
import { COLLECTION_PATH, collectionEndpoint } from './collection.js';
import { DESCRIPTION_PATH, descriptionEndpoint } from './description.js';
import { didRoutes } from './did.js';
import { rpcEndpoint } from './rpc.js';

export default defineShell({
  name: 'anp',
  open: (site) => ({
    routes: [
      { method: 'POST', path: '/anp/rpc', handle: rpcEndpoint(site) },
      { method: 'GET', path: DESCRIPTION_PATH, public: true, handle: descriptionEndpoint(site) },
      { method: 'GET', path: COLLECTION_PATH, public: true, handle: collectionEndpoint(site) },
      ...didRoutes(site),
    ],
    refuse: (error) => rpcRefusal(error),
  }),
});
