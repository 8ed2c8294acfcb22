// Stands in for a payment provider. It takes a charge at once, and posts its outcome when it is told to settle.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** By idempotency key, so that a charge which is sent again is the same charge. */
const charges = new Map();
const chargeNamed = (id) => [...charges.values()].find((charge) => charge.id === id);

const routes = {
  '/charges'(body, key) {
    if (!charges.has(key)) charges.set(key, { ...body, id: `charge-${charges.size + 1}`, status: 'open' });
    return { id: charges.get(key).id };
  },
  '/reversals': ({ chargeId }) => Object.assign(chargeNamed(chargeId), { status: 'reversed' }),
  async '/settle'({ chargeId }) {
    const charge = Object.assign(chargeNamed(chargeId), { status: 'settled' });
    const { status } = await fetch(charge.webhook, { method: 'POST', body: '{"status":"settled"}' });
    return { webhookAnswered: status };
  },
  '/statement': () => [...charges.values()].map(({ id, cents, status }) => ({ id, cents, status })),
};

createServer(async (request, response) => {
  try {
    const body = request.method === 'POST' ? await json(request) : undefined;
    response.end(JSON.stringify(await routes[request.url](body, request.headers['idempotency-key'])));
  } catch (error) {
    response.writeHead(400).end(error.message);
  }
}).listen(4000, '127.0.0.1', () => console.log('The bank is at http://127.0.0.1:4000'));
