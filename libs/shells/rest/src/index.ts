import { defineShell, problem } from 'tercet/shell';
import { runToolCalls } from './tool-calls.js';
import { openApiEndpoint } from './openapi/document.js';
import { taskRoutes } from './tasks.js';
import { callEndpoint, listTools } from './tools.js';

export default defineShell({
  name: 'rest',
  open: (site) => ({
    routes: [
      { method: 'GET', path: '/api/tools', handle: listTools },
      { method: 'POST', path: '/api/tools/:tool', handle: callEndpoint(site) },
      { method: 'POST', path: '/api/tool-calls', handle: (request) => runToolCalls(request, site.limits) },
      ...taskRoutes,
      { method: 'GET', path: '/api/openapi.json', public: true, handle: openApiEndpoint(site) },
    ],
    refuse: problem,
  }),
});
