// node tools/workspace/commonjs.mjs
// Adds to what tsc has compiled the two things that a CommonJS application's tools need. Node itself needs neither:
// it can `require` an ES module, and the "module-sync" condition in package.json gives it that one.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { build } from 'vite';
import { ROOT } from '../checkout.mjs';

const require = createRequire(import.meta.url);
const { dependencies, peerDependencies } = require('../../package.json');

const LIBS = join(ROOT, 'dist/libs');
const OUTPUT = join(ROOT, 'dist/commonjs');
const ENTRIES = ['tercet', 'shell', 'testing'];

const pathFrom = (folder, file) => `./${relative(folder, file).replaceAll(sep, '/')}`;

/** With `"module": "commonjs"`, TypeScript cannot resolve `#core`, and would silently make every type `any`. */
function makeTypeImportsRelative() {
  for (const name of readdirSync(LIBS, { recursive: true }).filter((file) => file.endsWith('.d.ts'))) {
    const file = join(LIBS, name);
    const text = readFileSync(file, 'utf8').replace(/(?<=(?:from |import\()['"])#([\w/]+)/g, (_, library) =>
      pathFrom(dirname(file), join(LIBS, library, 'src/index.js')),
    );
    writeFileSync(file, text);
  }
}

/** The dependencies that load as CommonJS, with all that they require. The others go into the bundle. */
function commonJsDependencies() {
  const script = `for (const name of process.argv.slice(1)) try { require(name); console.log(name) } catch {}`;
  const args = ['--no-experimental-require-module', '--eval', script, ...Object.keys(dependencies)];
  return execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8' }).trim().split('\n');
}

/** Threads and the console's page are found from the place of the module that needs them, and are not bundled. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  transform: (code, file) =>
    code.replaceAll(
      'import.meta.url',
      `new URL(${JSON.stringify(pathFrom(OUTPUT, file))}, import.meta.url).href`,
    ),
};

/** Jest has a module loader of its own, which takes only CommonJS unless it is run with an experimental flag. */
function bundleForJest() {
  const external = [...Object.keys(peerDependencies), ...commonJsDependencies()];
  return build({
    configFile: false,
    root: ROOT,
    logLevel: 'warn',
    plugins: [keepModuleUrls],
    ssr: { noExternal: true },
    build: {
      ssr: true,
      outDir: OUTPUT,
      license: { fileName: 'licenses.md' },
      rolldownOptions: {
        input: Object.fromEntries(ENTRIES.map((name) => [name, join(LIBS, name, 'src/index.js')])),
        external: (specifier) => external.some((name) => `${specifier}/`.startsWith(`${name}/`)),
        // It matters to a start, which never uses this bundle.
        checks: { ineffectiveDynamicImport: false },
        output: {
          format: 'cjs',
          dynamicImportInCjs: false,
          keepNames: true,
          entryFileNames: '[name].cjs',
          chunkFileNames: '[name]-[hash].cjs',
        },
      },
    },
  });
}

makeTypeImportsRelative();
await bundleForJest();
