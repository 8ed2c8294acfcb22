export * from './anp/index.js';
export { Breaker, type BreakerOptions } from './breaker.js';
export { asFault, faultOfStatus, RemoteFault, type Fetch } from './fault.js';
export * from './a2a/index.js';
export * from './dialogue.js';
