/** The least that a gateway can cost: it reads each message, and passes it on with undici. Nothing is checked. */
import { Pool } from 'undici';
import { setup } from '../workload.mjs';
import { serve } from './http.mjs';

const pool = new Pool(setup.upstreamOrigin);
const headers = { 'content-type': 'application/json' };

serve(({ body }, response) => {
  const chunks = [];
  pool.dispatch(
    { method: 'POST', path: '/mcp', headers, body: JSON.stringify(body) },
    {
      onRequestStart: () => undefined,
      onResponseData: (_controller, chunk) => chunks.push(chunk),
      onResponseEnd: () => response.end(JSON.stringify(JSON.parse(Buffer.concat(chunks).toString()))),
      onResponseError: (_controller, error) => response.destroy(error),
    },
  );
});
