export { AgentError, AnpClient, type AnpCallOptions, type AnpClientOptions } from './client.js';
export { readDescription, type AgentDescription, type ReadOptions } from './description.js';
export { fetchJson } from './fetch-json.js';
export { followTask, isHandle, isTaskTool, type FollowOptions, type Handle } from './follow.js';
export type { AgentMethod } from './openrpc.js';
export { signing, type Signer } from './signing.js';
