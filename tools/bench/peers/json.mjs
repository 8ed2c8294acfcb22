/** The least that a large call can cost: its body is parsed, and its result encoded once. Nothing is checked. */
import { lookUp } from '../workload.mjs';
import { serve } from './http.mjs';

serve(({ body }, response) => {
  const result = lookUp(body.params.arguments);
  const json = JSON.stringify(result);
  const start = `{"jsonrpc":"2.0","id":${body.id},"result":{"content":[{"type":"text","text":`;
  const chunks =
    typeof result === 'string'
      ? [start, json, '}]}}']
      : [start, JSON.stringify(json), '}],"structuredContent":', json, '}}'];
  for (const chunk of chunks) response.write(chunk);
  response.end();
});
