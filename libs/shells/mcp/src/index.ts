import { defineShell, rpcRefusal } from 'tercet/shell';
import { sharedUris } from './catalog/resources.js';
import { Dispatcher } from './dispatch/dispatcher.js';
import { completionMethods } from './methods/completion.js';
import { lifecycleMethods } from './methods/lifecycle.js';
import { promptMethods } from './methods/prompts.js';
import { resourceMethods } from './methods/resources.js';
import { sessionMethods } from './methods/session.js';
import { subscriptionMethods } from './methods/subscriptions.js';
import { taskMethods } from './methods/tasks.js';
import { toolMethods } from './methods/tools.js';
import { Changes } from './sessions/changes.js';
import { PreferenceRecords } from './sessions/preferences.js';
import { Relay } from './sessions/relay.js';
import { mcpSettings } from './settings.js';
import { httpRoutes } from './transport/http.js';
import { StdioConnection } from './transport/stdio.js';

export default defineShell({
  name: 'mcp',
  options: mcpSettings,
  check: (_settings, everything) => sharedUris(everything),
  async open(site, settings) {
    const relay = new Relay(site.store);
    const changes = new Changes(site);
    const stops = await Promise.all([relay.open(), changes.open()]);
    const service = { site, settings, relay, changes, preferences: new PreferenceRecords(site.store, relay) };

    const dispatcher = new Dispatcher(service, {
      ...lifecycleMethods(service),
      ...toolMethods(service),
      ...resourceMethods(service),
      ...promptMethods(service),
      ...completionMethods,
      ...taskMethods(service),
      ...subscriptionMethods(service),
      ...sessionMethods(service),
    });
    return {
      routes: httpRoutes(service, dispatcher),
      refuse: (error) => rpcRefusal(error),
      stdio: (gateway) => new StdioConnection(service, dispatcher, gateway).serve(),
      close: () => stops.forEach((stop) => stop()),
    };
  },
});
