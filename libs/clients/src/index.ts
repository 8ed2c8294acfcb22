export { connectA2a, loadA2a, loadMcp } from './lazy.js';

export type { A2aClient, A2aMessage } from './a2a/client.js';
export { readCard, skillsOf, type A2aSkill } from './a2a/card.js';
export type { A2aRef } from './a2a/status.js';
export { AnpClient, type AnpRef } from './anp/client.js';
export { readDescription } from './anp/description.js';
export { signedFetch, type Signer } from './anp/signing.js';
export type { McpCalls } from './mcp/calls.js';
export type { McpClient } from './mcp/client.js';
export type { OpenSession, SessionState, SessionStore } from './mcp/session.js';
export type { SessionsOptions, SessionsReport } from './mcp/sessions.js';
export type { McpRequest } from './mcp/open-call.js';

export { followTask } from './tasks/follow-task.js';
export { cancelProxiedCall, proxyCall, whenAborted } from './tasks/proxy-call.js';
export type { CallStatus, RemoteTasks } from './tasks/status.js';
export { isTaskTool, type TaskClient, type TaskReport } from './tasks/task-tools.js';

export { callRequests, curlCommand } from './gateway/call-requests.js';
export { anpShellClient, clients, gatewayHttp } from './gateway/connect.js';
export { GatewayClient } from './gateway/gateway-client.js';
export { PATHS, type Connect, type ShellClient, type Target } from './gateway/shell-client.js';

export { assertionKeys, Assertions } from './assertions.js';
export { CircuitBreaker } from './circuit-breaker.js';
export {
  MAX_MESSAGE_LENGTH,
  rateLimited,
  RemoteError,
  serverFault,
  StatusError,
  statusError,
  toTransportError,
  TransportError,
} from './errors.js';
export { fetchJson, withHeaders, type Fetch, type HttpRequest } from './http.js';
