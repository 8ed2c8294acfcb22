export { assistantSettings } from './settings.js';
export { Usage } from './usage.js';

/** Only a process that has an assistant loads the model's client. */
export const loadAssistant = () => import('./tool/assistant.js');
