import { createInterface } from 'node:readline';
import { setup } from '../workload.mjs';
import { serve } from './http.mjs';
import { respond } from './mcp.mjs';

const reply = (message) => (message.id === undefined ? '' : `${JSON.stringify(respond(message))}\n`);

if (setup.stdio) {
  createInterface({ input: process.stdin }).on('line', (line) =>
    process.stdout.write(reply(JSON.parse(line))),
  );
} else {
  serve(({ body }, response) => {
    const text = reply(body);
    response.statusCode = text ? 200 : 202;
    response.setHeader('content-type', 'application/json').end(text);
  });
}
