export type { UpstreamHealth } from './health.js';
export { upstreamSettings } from './settings.js';
export type { Review } from './shelf.js';
export type { UpstreamParts } from './upstream.js';
export type { Upstreams } from './upstreams.js';

/** Loaded only by a process that has upstreams. */
export const loadUpstreams = () => import('./upstreams.js');
