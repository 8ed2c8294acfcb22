// Importing one decorator of class-validator loads the libraries behind all of them: 185 files, with the phone numbers of
// every country. It reads their exports only while it checks a value, so each can be loaded then.
import { createRequire, Module } from 'node:module';

const LIBRARY = /^(validator|libphonenumber-js)(\/|$)/;
const CLASS_VALIDATOR = /[\\/]node_modules[\\/]class-validator[\\/]/;

/** Has class-validator load each of those libraries on first use. Any other code that requires them gets them at once. */
export function loadValidatorsLazily(): void {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is called on each module.
  const { require } = Module.prototype;
  Module.prototype.require = function (this: NodeJS.Module, specifier: string): unknown {
    if (!LIBRARY.test(specifier) || !CLASS_VALIDATOR.test(this.filename))
      return require.call(this, specifier);
    // A library that is not installed still stops the start.
    const file = createRequire(this.filename).resolve(specifier);
    return lazyExports(() => require.call(this, file) as object);
  };
}

function lazyExports(load: () => object): object {
  let exports: object | undefined;
  // TypeScript's import helpers read `__esModule` at once, and copy the exports of a module that lacks it.
  const get = (_: object, name: PropertyKey): unknown =>
    name === '__esModule' || Reflect.get((exports ??= load()), name);
  return new Proxy({}, { get });
}
