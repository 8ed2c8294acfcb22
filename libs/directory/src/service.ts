export { Announcer } from './announcer.js';
export { Directory } from './directory.js';
export { Registry } from './registry.js';
export { directoryRules, directoryTools } from './tools.js';
