export { McpCalls } from './calls.js';
export { McpClient } from './client.js';
export type { McpRequest } from './live-call.js';
