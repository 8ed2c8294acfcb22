import { z } from 'zod';
import { boundedRecord } from 'tercet/shell';
import type { PromptMessage, ToolInfo, ToolResult } from 'tercet/shell';
import { retryParams } from '../calls/conversation.js';
import { fieldsOf } from '../catalog/fields.js';
import { read } from '../calls/reading.js';
import { method, type Methods } from '../method.js';
import { blockOf } from '../results/content.js';
import { listing } from '../results/listing.js';
import type { Service } from '../service.js';
import { cancelable } from '../sessions/cancellation.js';

export function promptMethods(service: Service): Methods {
  const get = method({
    params: z.object({
      name: z.string(),
      arguments: boundedRecord(z.string()).optional(),
      ...retryParams,
    }),
    answer(params, turn) {
      const present = ({ value }: ToolResult) => ({
        description: turn.gateway.view.find(params.name)?.description,
        messages: (value as unknown as PromptMessage[]).map(({ role, part }) => ({
          role,
          content: blockOf(part, turn.version),
        })),
      });
      return read(service, turn, { ...params, kind: 'prompt', present });
    },
  });

  return {
    'prompts/list': listing(service, { member: 'prompts', entries: (view) => view.prompts, describe }),
    'prompts/get': cancelable(service, get),
  };
}

function describe({ name, title, description, inputSchema }: ToolInfo): object {
  const required = [inputSchema.required].flat();
  const fields = fieldsOf(inputSchema).map(([field, schema]) => ({
    name: field,
    title: schema.title,
    description: schema.description,
    required: required.includes(field),
  }));
  return { name, title, description, arguments: fields };
}
