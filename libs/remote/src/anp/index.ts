export { AnpClient, type AnpCallOptions, type AnpClientOptions } from './client.js';
export { readDescription, type AgentDescription, type ReadOptions } from './description.js';
export { anpDialogue, isTaskTool, sendAnp, type AnpRef } from './dialogue.js';
export type { AgentMethod } from './openrpc.js';
export { signing, type Signer } from './signing.js';
