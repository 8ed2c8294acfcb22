export { eraseCallerRecords } from './caller-records.js';
export { assertionKeys } from '#clients';
export type { UpstreamHealth } from './monitor.js';
export type { Review } from './mounted-tools.js';
export { couldBeUnder } from './names.js';
export { actsAsCaller, upstreamSettings } from './settings.js';
export type { UpstreamDependencies } from './upstream.js';
export type { Upstreams, UpstreamsChange } from './upstreams.js';

/** Loaded only by a process that has upstreams. */
export const loadUpstreams = () => import('./upstreams.js');
