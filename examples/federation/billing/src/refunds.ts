import { defineTool } from 'tercet';
import { z } from 'zod';

export const refund = defineTool(
  {
    name: 'refund',
    description: 'Gives a customer their money back for an order.',
    input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  },
  // A real one would call the payment provider here.
  ({ orderId, cents }, ctx) => ({ orderId, cents, approvedBy: ctx.approvedBy.map(({ id }) => id) }),
);
