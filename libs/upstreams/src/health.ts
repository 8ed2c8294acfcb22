import type { Omission } from './source.js';

/** How one upstream is doing in this process, as plain JSON for operators. Tools are named as they are mounted. */
export interface UpstreamHealth {
  readonly name: string;
  readonly kind: 'mcp' | 'a2a' | 'anp' | 'openapi';
  /** It is `down` while it cannot be listed, and while its circuit breaker is open. */
  readonly state: 'connecting' | 'up' | 'down';
  /** Resources and prompts too. */
  readonly tools: readonly string[];
  /** Those that a rule or a `uses` names, and that the lock file does not have as they now are. */
  readonly withheld: readonly Omission[];
  /** Those that cannot be served. */
  readonly skipped: readonly Omission[];
  /** It may name addresses, but never a credential. `at` is in milliseconds since the epoch. */
  readonly lastError?: { readonly message: string; readonly at: number };
}
