// node tools/workspace/bundle.mjs
// Node takes longer to find and link a small module than to run it. So each library's index.js, as tsc compiled it, is
// replaced with a bundle of that library's own files. Other libraries stay imports, so there is one copy of each, and
// dist works the same whether all of them, some or none are bundled.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { build } from 'vite';
import { ROOT } from '../checkout.mjs';

const LIBS = join(ROOT, 'dist/libs');

/** What a start loads by its path, besides each library's index. */
const OTHER_ENTRIES = ['loader/src/register', 'loader/src/hooks-thread', 'store/src/sqlite/writer'];

/** Packages of many files that every start loads, and that hold no state which an application must share. */
const BUNDLED_PACKAGES = [
  '@scure/base',
  'ajv',
  'ajv/dist/2020.js',
  'ajv-formats',
  'fastify',
  'import-meta-resolve',
  'ipaddr.js',
  'pino',
  'prom-client',
  'structured-headers',
  'yaml',
  'zod',
];

/** Fastify requires these only for features that Tercet does not use. */
const UNUSED_PACKAGES = [
  '@fastify/ajv-compiler',
  '@fastify/fast-json-stringify-compiler',
  'light-my-request',
];

const nameOf = (file) => relative(LIBS, file).replaceAll(sep, '/').replace(/\.js$/, '');
const isOurs = (file) => !nameOf(file).startsWith('..') && !file.startsWith('\0');

/** A library's bundles lie in its `src`. Those of packages get a `src` too, which prune.mjs empties. */
const folderOf = (file) => (file ? nameOf(file).replace(/(?<=\/src)\/.*/, '') : 'packages/src');

function isExternal(specifier, importer, isResolved) {
  if (isResolved || !importer) return false;
  if (!isOurs(importer)) return UNUSED_PACKAGES.includes(specifier);
  return !/^[.\0]/.test(specifier) && !BUNDLED_PACKAGES.includes(specifier);
}

/** The bundler follows only a `require` that the file does not define. The package still runs on first use. */
function withPlainRequire(code) {
  const requiresBundled = BUNDLED_PACKAGES.some((name) => code.includes(`require('${name}')`));
  return requiresBundled ? code.replace('const require = createRequire(import.meta.url);', '') : code;
}

/** Gives a compiled file with its source map, so that the bundle's leads to the TypeScript. */
function load(file) {
  if (!isOurs(file)) return null;
  const code = readFileSync(file, 'utf8');
  if (dirname(file) !== join(LIBS, folderOf(file)) && /(?<!createRequire\()import\.meta\./.test(code))
    throw new Error('Bundling moves this file up to "src". Put it there, or find other files by "imports".');
  return { code: withPlainRequire(code), map: readFileSync(`${file}.map`, 'utf8') };
}

const indexes = readdirSync(LIBS, { recursive: true })
  .map((file) => nameOf(join(LIBS, file)))
  .filter((name) => name.endsWith('/src/index'));

await build({
  configFile: false,
  root: ROOT,
  logLevel: 'warn',
  plugins: [{ name: 'compiled-files', load }],
  ssr: { noExternal: true },
  build: {
    ssr: true,
    target: 'esnext',
    outDir: LIBS,
    emptyOutDir: false,
    sourcemap: true,
    license: { fileName: 'packages/licenses.md' },
    rolldownOptions: {
      input: Object.fromEntries(
        [...indexes, ...OTHER_ENTRIES].map((name) => [name, join(LIBS, `${name}.js`)]),
      ),
      external: isExternal,
      preserveEntrySignatures: 'allow-extension',
      output: {
        keepNames: true,
        comments: false,
        // One character beyond Latin-1 would make V8 hold a whole file's text in two bytes for each.
        minify: { compress: false, mangle: false, codegen: { removeWhitespace: false, asciiOnly: true } },
        minifyInternalExports: false,
        entryFileNames: '[name].js',
        chunkFileNames: ({ moduleIds, facadeModuleId }) =>
          `${folderOf([facadeModuleId, ...moduleIds].find((file) => file && isOurs(file)))}/[name].[hash].js`,
      },
    },
  },
});
