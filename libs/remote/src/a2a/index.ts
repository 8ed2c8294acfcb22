export { A2aAgent, type A2aMessage } from './agent.js';
export { readCard, skillsOf, type A2aSkill } from './card.js';
export type { A2aTurn } from './turn.js';
export { a2aDialogue, sendA2a, type A2aRef } from './dialogue.js';
