import { anthropic } from './anthropic.js';
import { gemini } from './gemini.js';
import { openAiChat, openAiResponses } from './openai.js';

export type { CallResult, ModelCall, VendorFormat } from './format.js';
export { restoreFieldNames } from './parameters.js';

/**
 * How each vendor's API declares tools to a model, reads its calls, and gives it their results.
 *
 * @example
 * ```ts
 * const tools = FUNCTION_FORMATS.anthropic.declare(request.gateway.view.tools);
 * ```
 */
export const FUNCTION_FORMATS = {
  openai: openAiChat,
  'openai-responses': openAiResponses,
  anthropic,
  gemini,
};
