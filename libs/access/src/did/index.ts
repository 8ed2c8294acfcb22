export { agentAt, agentOf } from './agents.js';
export { Identity } from './identity.js';
export { dids } from './scheme.js';
export { didSettings, identitySettings } from './settings.js';
