// For a Node without synchronous hooks. It runs these on a thread of their own:
// https://nodejs.org/api/module.html#customization-hooks
import type { InitializeHook, LoadHook, ResolveHook } from 'node:module';
import type { MessagePort } from 'node:worker_threads';
import { UserImports } from './user-imports.js';

export interface HooksData {
  readonly keepsAllSourceMaps: boolean;
  /** Gets the path of each imported file of the user's. */
  readonly port: MessagePort;
}

let imports: UserImports;

export const initialize: InitializeHook<HooksData> = ({ keepsAllSourceMaps, port }) => {
  imports = new UserImports(keepsAllSourceMaps, (file) => port.postMessage(file));
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  const request = { specifier, parentURL: context.parentURL };
  const target = imports.redirect(request);
  try {
    const resolved = await next(target.specifier, { ...context, parentURL: target.parentURL });
    imports.resolved(request, resolved.url);
    return resolved;
  } catch (error) {
    throw imports.explain(request, error);
  }
};

export const load: LoadHook = async (url, context, next) =>
  imports.compile(url) ?? imports.dropSourceMap(url, await next(url, context));
