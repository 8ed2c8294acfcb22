export { RequestAborter, type Caps } from './caps.js';
export { OutboundError, type OutboundReason } from './error.js';
export type { FetchOptions } from './fetch.js';
export { egressSettings, type EgressSettings, type Resolver } from './guard.js';
export { Outbound, type OutboundOptions } from './outbound.js';
export { USER_AGENT, type Reply, type RequestOptions } from './request.js';
export { REDIRECTS } from './caps.js';
