export type { Agent } from './agent.js';
export type { RegistrantLookup } from './forwarder.js';
export { agentId, directorySettings, type DirectorySettings } from './settings.js';

/** All but the settings, which only a process that has a directory needs to load. */
export const loadDirectory = () => import('./service.js');
