import { createServer } from 'node:http2';
import { lookUp, setup } from '../workload.mjs';

// The SDK is made for Node 22, and needs only this of it.
Promise.withResolvers ??= () => {
  const settlers = {};
  const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
  return { promise, ...settlers };
};
process.env.RESTATE_LOGGING = 'WARN';
const { createEndpointHandler, service } = await import('@restatedev/restate-sdk');

async function rpc(ctx, { id, params }) {
  const step = (name) => ctx.run(name, () => lookUp(params));
  await step('debit');
  await step('credit');
  return { jsonrpc: '2.0', id, result: await step('notify') };
}

// With these names, Restate's server takes the call at the same path as the others do.
const services = [service({ name: 'anp', handlers: { rpc } })];
createServer(createEndpointHandler({ services })).listen(setup.port, '127.0.0.1');
