export { McpCalls, type CallOptions, type McpRef } from './calls.js';
export { McpClient } from './client.js';
export type { McpRequest } from './live-call.js';
