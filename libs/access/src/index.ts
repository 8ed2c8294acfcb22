export { hashKey, newKey } from './api-keys.js';
export { Authenticator } from './authenticator.js';
export { authSettings, type AuthSettings, type Security } from './schemes.js';
export { CallerGuard, type Admission } from './caller.guard.js';
export { OriginGuard, type KnownNames } from './origin.guard.js';
export { RateLimiter } from './rate-limiter.js';
export type { Access } from './request.js';
