// Node runs this on a thread of its own: https://nodejs.org/api/module.html#customization-hooks
import type { InitializeHook, ResolveHook } from 'node:module';
import type { MessagePort } from 'node:worker_threads';

const PRODUCT = new URL('../../../../', import.meta.url).href;

let port: MessagePort;

export const initialize: InitializeHook<MessagePort> = (given) => {
  port = given;
};

/** Posts the URL of each imported file that is neither Tercet's nor a package's. */
export const resolve: ResolveHook = async (specifier, context, next) => {
  const resolved = await next(specifier, context);
  const { url } = resolved;
  if (url.startsWith('file:') && !url.startsWith(PRODUCT) && !url.includes('/node_modules/'))
    port.postMessage(url);
  return resolved;
};
