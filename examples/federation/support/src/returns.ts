import { defineTool } from 'tercet';
import { z } from 'zod';

const Order = z.object({ category: z.string(), cents: z.int(), daysSinceDelivery: z.number() });
const File = z.object({ content: z.string() });
const Policy = z.object({ days: z.number(), terms: z.string() });

export const adviseOnReturn = defineTool(
  {
    name: 'advise_on_return',
    description: 'Use when a customer asks whether an order can be sent back.',
    input: z.object({ orderId: z.string() }),
    examples: [{ orderId: 'A-1' }],
    effect: 'read',
    uses: ['orders_getOrder', 'files_read_text_file'],
  },
  async ({ orderId }, ctx) => {
    const order = Order.parse(await ctx.call('orders_getOrder', { id: orderId }));

    const file = File.parse(await ctx.call('files_read_text_file', { path: `${order.category}.json` }));
    const { days, terms } = Policy.parse(JSON.parse(file.content));

    return { returnable: order.daysSinceDelivery <= days, cents: order.cents, terms };
  },
);
