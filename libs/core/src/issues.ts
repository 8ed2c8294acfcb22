import { z } from 'zod';
import type { Issue } from './errors.js';

/** What zod found wrong, as far as it is worth telling. */
export function issuesOf({ issues }: z.ZodError, most = 20): Issue[] {
  return issues.slice(0, most).map(({ path, message }) => ({
    path: z.core.toDotPath(path),
    message: message.replace(/^Invalid (?:input|option): /, ''),
  }));
}
