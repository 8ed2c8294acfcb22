/** What every server under test serves: the same tools, with the same input and the same handler. */

/** The harness passes each server its scenario's setup, and a port, in this variable. */
export const setup = JSON.parse(process.env.BENCH_SETUP ?? '{}');

export const toolName = (index) => `lookup_${index}`;

export const tools = Array.from({ length: setup.tools ?? 0 }, (_, index) => ({
  name: toolName(index),
  description: `Look up the records of collection ${index} that match a query.`,
}));

export const inputSchema = {
  type: 'object',
  properties: {
    query: { type: 'string', minLength: 1 },
    limit: { type: 'integer', minimum: 1, maximum: 100 },
  },
  required: ['query', 'limit'],
};

/** Takes zod as an argument, as Tercet and the peers each have their own copy. */
export const zodInput = (z) => z.object({ query: z.string().min(1), limit: z.int().min(1).max(100) });

export const lookUp = ({ query, limit }) => `${limit} records match ${query}`;
