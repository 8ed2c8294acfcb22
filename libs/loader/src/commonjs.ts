// The sources of a CommonJS Nest application do not run as ES modules: they use `__dirname`, import JSON and parts of
// packages as only `require` can, and have entities that import each other.
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { cached } from './cache.js';
import { explainUnresolved, redirect, tsconfigOf } from './resolution.js';
import type { CompilingModule } from './source-maps.js';
import { transpile } from './transpiler.js';

export function requireTypeScript(file: string): Record<string, unknown> {
  const require = createRequire(file);
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- Node 20 has no other hook for `require`.
  require.extensions['.ts'] = compile;
  return require(file) as Record<string, unknown>;
}

function compile(module: NodeJS.Module, file: string): void {
  const require = module.require.bind(module);
  module.require = (specifier) => {
    const path = resolve(specifier, file);
    const exports = require(path) as object;
    return createRequire(file).cache[path]?.loaded === false ? whileLoading(exports) : exports;
  };
  const options = tsconfigOf(file)?.config.compilerOptions;
  const noInterop = options?.module === 'commonjs' && !options.esModuleInterop;
  const output = { type: 'commonjs', noInterop } as const;
  const code = cached(file, (text) => transpile({ file, text, output }), JSON.stringify(output));
  (module as CompilingModule)._compile(code, file, 'commonjs');
}

function resolve(specifier: string, file: string): string {
  const request = { specifier, parentURL: pathToFileURL(file).href };
  const { specifier: target, parentURL } = redirect(request);
  try {
    return createRequire(parentURL).resolve(target.startsWith('file:') ? fileURLToPath(target) : target);
  } catch (error) {
    throw explainUnresolved(request, error);
  }
}

/** In an import cycle, decorator metadata reads a class before it is defined. With tsc that gives undefined, where swc throws. */
function whileLoading(exports: object): object {
  return new Proxy(exports, {
    get(target, name) {
      try {
        return Reflect.get(target, name) as unknown;
      } catch {
        return undefined;
      }
    },
  });
}
