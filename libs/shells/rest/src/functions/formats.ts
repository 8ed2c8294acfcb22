import { z } from 'zod';
import { queryOf, type ShellRequest } from 'tercet/shell';
import { anthropic } from './anthropic.js';
import type { Format } from './format.js';
import { gemini } from './gemini.js';
import { openAiChat, openAiResponses } from './openai.js';

export const FORMATS = { openai: openAiChat, 'openai-responses': openAiResponses, anthropic, gemini };

const query = z.object({ format: z.enum(Object.keys(FORMATS) as (keyof typeof FORMATS)[]) });

export function formatOf(request: ShellRequest): Format {
  return FORMATS[queryOf(request, query).format];
}
