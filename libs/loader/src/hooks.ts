import nodeModule from 'node:module';
import type { LoadFnOutput, LoadHookContext, ResolveFnOutput, ResolveHookContext } from 'node:module';
import { MessageChannel } from 'node:worker_threads';
import { messageOf } from '#core';
import type { HooksData } from './hooks-thread.js';
import { loadValidatorsLazily } from './lazy-validators.js';
import { enableSourceMaps } from './source-maps.js';

type Hook<Context, Output> = (
  name: string,
  context: Context,
  next: (name: string, context: Context) => Output,
) => Output;

/** Node 20's types lack this: https://nodejs.org/api/module.html#moduleregisterhooksoptions */
interface SynchronousHooks {
  registerHooks(hooks: {
    resolve: Hook<ResolveHookContext, ResolveFnOutput>;
    load: Hook<LoadHookContext, LoadFnOutput>;
  }): void;
}

let registered: Promise<boolean> | undefined;
let listener: ((file: string) => void) | undefined;

/** Calls back with each file of the user's that this process imports from now on. */
export function onImport(report: (file: string) => void): void {
  listener = report;
}

/** Lets this process import the user's TypeScript. Resolves to false under Jest. */
export function registerHooks(): Promise<boolean> {
  return (registered ??= register());
}

async function register(): Promise<boolean> {
  try {
    if (hasSynchronousHooks()) await registerHere();
    else registerOnThread();
    enableSourceMaps();
    loadValidatorsLazily();
    return true;
  } catch (error) {
    // Jest forbids hooks, and compiles whatever a test imports by itself.
    if (!messageOf(error).includes('not supported in Jest')) throw error;
    return false;
  }
}

/**
 * They spare a start a thread, and Node 26 deprecates the other kind. Node 20 lacks them, and in 22 and 24 they changed
 * between releases, so they are used from the ones that they were tested on.
 */
function hasSynchronousHooks(): boolean {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  return major >= 26 || ([22, 24].includes(major) && minor >= 24);
}

async function registerHere(): Promise<void> {
  const { UserImports } = await import('./user-imports.js');
  const imports = new UserImports(process.sourceMapsEnabled, (file) => listener?.(file));
  (nodeModule as unknown as SynchronousHooks).registerHooks({
    resolve(specifier, context, next) {
      // Unlike hooks on a thread, these also see `require`, which has rules of its own.
      if (context.conditions.includes('require')) return next(specifier, context);
      const request = { specifier, parentURL: context.parentURL };
      const target = imports.redirect(request);
      try {
        const resolved = next(target.specifier, { ...context, parentURL: target.parentURL });
        imports.resolved(request, resolved.url);
        return resolved;
      } catch (error) {
        throw imports.explain(request, error);
      }
    },
    load: (url, context, next) => imports.compile(url) ?? imports.dropSourceMap(url, next(url, context)),
  });
}

function registerOnThread(): void {
  const { port1, port2 } = new MessageChannel();
  port1.on('message', (file: string) => listener?.(file)).unref();
  const data: HooksData = { keepsAllSourceMaps: process.sourceMapsEnabled, port: port2 };
  nodeModule.register('./hooks-thread.js', import.meta.url, { data, transferList: [port2] });
}
