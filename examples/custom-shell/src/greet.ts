import { z } from 'zod';
import { defineTool } from 'tercet';

export const greet = defineTool(
  {
    name: 'greet',
    description: 'Greets someone by name.',
    input: z.object({ name: z.string() }),
    effect: 'read',
  },
  ({ name }) => `Hello, ${name}.`,
);
