import { defineShell, rpcRefusal } from 'tercet/shell';
import { Dispatcher } from './dispatcher.js';
import { httpRoutes } from './http.js';
import { lifecycleMethods } from './methods/lifecycle.js';
import { toolMethods } from './methods/tools.js';
import { mcpSettings } from './settings.js';
import { serveStdio } from './stdio.js';

export default defineShell({
  name: 'mcp',
  options: mcpSettings,
  open(site, settings) {
    const service = { site, settings };
    const dispatcher = new Dispatcher(service, { ...lifecycleMethods(service), ...toolMethods(service) });
    return {
      routes: httpRoutes(service, dispatcher),
      refuse: (error) => rpcRefusal(error),
      stdio: (gateway) => serveStdio(service, dispatcher, gateway),
    };
  },
});
