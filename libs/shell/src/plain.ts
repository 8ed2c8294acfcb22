import type { JsonSchema, Outcome } from '#core';
import { handleOf } from '#tasks';
import { toError } from './errors.js';

/** What `ToolResult.plainJson` is when the result has parts. */
export const CONTENT_SCHEMA: JsonSchema = {
  type: 'object',
  description: 'A result with images, audio, files or links.',
  properties: { content: { type: 'array', items: { type: 'object' } }, value: {} },
  required: ['content'],
};

/**
 * An outcome as encoded JSON, for a protocol with no forms of its own: the result, or the handle of a task.
 * @throws TercetError if the tool failed.
 */
export function plainAnswer(outcome: Outcome): string {
  if (outcome.type === 'failure') throw toError(outcome.error);
  return outcome.type === 'task' ? JSON.stringify(handleOf(outcome.task)) : outcome.result.plainJson;
}
