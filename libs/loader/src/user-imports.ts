import type { LoadFnOutput } from 'node:module';
import { fileURLToPath } from 'node:url';
import { cached } from './cache.js';
import { explainUnresolved, PATH, redirect } from './resolution.js';
import { withoutSourceMap } from './source-maps.js';
import { transpile } from './transpiler.js';

const TYPESCRIPT = /^file:[^?#]*\.m?ts([?#]|$)/;

const LOADER = new URL('./', import.meta.url).href;
const PRODUCT = new URL('../../../', import.meta.url).href;

interface Request {
  readonly specifier: string;
  /** Only the entry point has none, and it is seen only under `tercet/register`. */
  readonly parentURL?: string;
}

/** How the user's files are found and compiled. Node has two kinds of module hook, and both ask this. */
export class UserImports {
  private readonly userFiles = new Set<string>();

  /** @param onFile Gets each imported file that is neither Tercet's nor a package's. */
  constructor(
    private readonly keepsAllSourceMaps: boolean,
    private readonly onFile: (file: string) => void,
  ) {}

  /** What Node is to resolve in place of this import. */
  redirect(request: Request): Request {
    const { specifier, parentURL = '' } = request;
    const isEntry = parentURL === '' || parentURL.startsWith(LOADER);
    if (isEntry && specifier.startsWith('file:')) this.userFiles.add(specifier);
    return this.userFiles.has(parentURL) ? redirect({ specifier, parentURL }) : request;
  }

  resolved({ specifier, parentURL = '' }: Request, url: string): void {
    if (this.userFiles.has(parentURL) && (PATH.test(specifier) || TYPESCRIPT.test(url)))
      this.userFiles.add(url);
    if (url.startsWith('file:') && !url.startsWith(PRODUCT) && !url.includes('/node_modules/'))
      this.onFile(fileURLToPath(url));
  }

  /** The error to throw for an import that Node could not resolve. */
  explain({ specifier, parentURL = '' }: Request, error: unknown): unknown {
    return this.userFiles.has(parentURL) ? explainUnresolved({ specifier, parentURL }, error) : error;
  }

  /** Undefined unless it is a TypeScript file of the user's. */
  compile(url: string): LoadFnOutput | undefined {
    if (!this.userFiles.has(url) || !TYPESCRIPT.test(url)) return undefined;
    const file = fileURLToPath(url);
    return {
      format: 'module',
      source: cached(file, (text) => transpile({ file, text })),
      shortCircuit: true,
    };
  }

  dropSourceMap(url: string, loaded: LoadFnOutput): LoadFnOutput {
    const { format, source } = loaded;
    if (this.keepsAllSourceMaps || this.userFiles.has(url)) return loaded;
    if (format !== 'module' || !Buffer.isBuffer(source)) return loaded;
    return { ...loaded, source: withoutSourceMap(source.toString()) };
  }
}
