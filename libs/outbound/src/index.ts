export { egressSettings, type EgressSettings } from './allowance.js';
export type { Caps } from './caps.js';
export { Cutoff } from './cutoff.js';
export { OutboundError, type OutboundReason } from './error.js';
export type { FetchOptions } from './fetch.js';
export type { Resolver } from './guard.js';
export { Outbound, type OutboundOptions } from './outbound.js';
export type { Reply, RequestOptions } from './request.js';
