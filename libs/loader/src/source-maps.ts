// Source maps are switched on for the user's files. Node would also read every library's, and hold it in memory.
import { Module } from 'node:module';

const LINK = /\n\/\/# sourceMappingURL=\S+\s*$/;

export type CompilingModule = NodeJS.Module & {
  _compile(code: string, file: string, format?: string): unknown;
};

export const withoutSourceMap = (code: string): string => code.replace(LINK, '');

/** Module hooks leave out the maps of other ES modules. They do not see CommonJS, so that is done here. */
export function enableSourceMaps(): void {
  if (process.sourceMapsEnabled) return;
  process.setSourceMapsEnabled(true);
  const prototype = Module.prototype as CompilingModule;
  // eslint-disable-next-line @typescript-eslint/unbound-method -- It is called on each module.
  const compile = prototype._compile;
  prototype._compile = function (code, file, ...rest) {
    return compile.call(this, file.includes('node_modules') ? withoutSourceMap(code) : code, file, ...rest);
  };
}
