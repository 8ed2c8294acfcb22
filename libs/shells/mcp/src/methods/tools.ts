import { z } from 'zod';
import { TercetError } from 'tercet/shell';
import { object } from '../envelope.js';
import { listing } from '../listing.js';
import { method, type Methods } from '../method.js';
import type { Service } from '../service.js';
import { describeTool, encodeResult, errorResult, handleResult } from '../tool-forms.js';

export function toolMethods(service: Service): Methods {
  return {
    'tools/list': listing(service, {
      member: 'tools',
      entries: (view) => view.tools,
      describe: describeTool,
    }),

    'tools/call': method({
      params: z.object({ name: z.string(), arguments: object.optional() }),
      async answer({ name, arguments: input }, turn) {
        try {
          const outcome = await turn.gateway.call(turn.callOf(name, input));
          if (outcome.type === 'failure') return errorResult(outcome.error);
          if (outcome.type === 'task') return handleResult(outcome.task);
          return encodeResult(outcome.result, turn.gateway.view.find(name), turn.version);
        } catch (error) {
          if (error instanceof TercetError && error.code === 'invalid_input') return errorResult(error);
          throw error;
        }
      },
    }),
  };
}
