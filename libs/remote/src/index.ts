export { AgentError } from './agent-error.js';
export * from './anp/index.js';
export { Breaker, type BreakerOptions } from './breaker.js';
export { cancelWith } from './cancellation.js';
export { asFault, faultOfStatus, RemoteFault, type Fetch } from './fault.js';
export { fetchJson } from './fetch-json.js';
export * from './a2a/index.js';
export * from './dialogue.js';

/** Loaded only by a process that has an MCP upstream. */
export const loadMcp = () => import('./mcp/index.js');
export type { McpCalls, McpClient, McpRequest } from './mcp/index.js';
