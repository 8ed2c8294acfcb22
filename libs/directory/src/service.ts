export { Announcer } from './announcer.js';
export { Directory } from './directory.js';
export { directoryRules, directoryTools } from './tools.js';
