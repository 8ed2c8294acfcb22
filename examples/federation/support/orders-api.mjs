import { createServer } from 'node:http';

/* Stands for a service that a team already runs. It knows nothing of Tercet. */

const ORDERS = [
  { id: 'A-1', item: 'Headphones', category: 'electronics', cents: 8900, daysSinceDelivery: 9 },
  { id: 'A-2', item: 'Raincoat', category: 'clothing', cents: 12000, daysSinceDelivery: 75 },
];

createServer(({ url }, response) => {
  const found = url === '/orders' ? ORDERS : ORDERS.find(({ id }) => url === `/orders/${id}`);
  response.writeHead(found ? 200 : 404, { 'content-type': 'application/json' });
  response.end(JSON.stringify(found ?? { error: 'There is no such order.' }));
}).listen(8090, '127.0.0.1', () => console.log('The orders API is at http://127.0.0.1:8090'));
