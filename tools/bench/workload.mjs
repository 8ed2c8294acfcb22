/** What every server under test serves: the same tools, with the same input and the same handler. */

/** The harness passes each server its row's setup, and a port, in this variable. */
export const setup = JSON.parse(process.env.BENCH_SETUP ?? '{}');

export const UPSTREAM = 'mounted';

export const toolName = (index) => `lookup_${index}`;

export const tools = Array.from({ length: setup.tools ?? 0 }, (_, index) => ({
  name: toolName(index),
  description: `Look up the records of collection ${index} that match a query.`,
}));

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const text = { type: 'string', minLength: 1 };
const count = { type: 'integer', minimum: 1, maximum: 100 };
const items = { type: 'array', items: object({ sku: text, count }) };

export const inputSchema = object({ query: text, limit: count, ...(setup.objects && { items }) });

/** Takes zod as an argument, as Tercet and the peers each have their own copy. */
export function zodInput(z) {
  const [text, count] = [z.string().min(1), z.int().min(1).max(100)];
  const items = z.array(z.object({ sku: text, count }));
  return z.object({ query: text, limit: count, ...(setup.objects && { items }) });
}

/** The result repeats the argument, so the two are about the same size. */
export function lookUp({ query, limit, items }) {
  const summary = `${limit} records match ${query}`;
  return items ? { summary, items } : summary;
}
