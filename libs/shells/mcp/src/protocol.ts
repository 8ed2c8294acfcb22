import type { IncomingHttpHeaders } from 'node:http';
import { RPC, type RpcErrorObject } from 'tercet/shell';

/** The stateless revision: https://modelcontextprotocol.io/specification/2026-07-28 */
export const MODERN = '2026-07-28';

/** The revisions that open with `initialize`, newest first. */
export const LEGACY = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'] as const;

/** What a request that names no revision is taken to speak. It is also the last with batches. */
export const ASSUMED = '2025-03-26';

export function isLegacy(version: unknown): version is (typeof LEGACY)[number] {
  return (LEGACY as readonly unknown[]).includes(version);
}

export function versionIn(headers: IncomingHttpHeaders | undefined): string | undefined {
  return headers?.['mcp-protocol-version'] as string | undefined;
}

export const META = {
  version: 'io.modelcontextprotocol/protocolVersion',
  capabilities: 'io.modelcontextprotocol/clientCapabilities',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscription: 'io.modelcontextprotocol/subscriptionId',
  relatedTask: 'io.modelcontextprotocol/related-task',
  idempotencyKey: 'tercet/idempotencyKey',
  error: 'tercet/error',
} as const;

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';

/** From least to most severe. */
export const LOG_LEVELS = [
  'debug',
  'info',
  'notice',
  'warning',
  'error',
  'critical',
  'alert',
  'emergency',
] as const;

/** The most resources that one session or stream may follow. */
export const MOST_SUBSCRIPTIONS = 1000;

export const CODES = {
  ...RPC,
  legacyUnknownResource: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
} as const;

/** An error for which MCP has a code of its own. */
export class McpError extends Error implements RpcErrorObject {
  override name = 'McpError';

  constructor(
    readonly code: number,
    message: string,
    readonly data?: object,
  ) {
    super(message);
  }
}

export function missingCapability(message: string, requiredCapabilities: object): McpError {
  return new McpError(CODES.missingCapability, message, { requiredCapabilities });
}
