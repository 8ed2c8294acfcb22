import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { importUserFile } from '../src/load.js';

const LOADER = new URL('../../../dist/libs/loader/src/index.js', import.meta.url).href;
const folders = [];

/** Loads the first file in a real Node, from a folder with no node_modules, and gives `expression` of its exports. */
async function load(files, expression = 'exports.value', entry = Object.keys(files)[0]) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'tercet load #')));
  folders.push(folder);
  const runner = `
    import { importUserFile } from ${JSON.stringify(LOADER)};
    const outcome = await importUserFile(process.argv[2]).then(
      async (exports) => ${expression},
      (error) => error.name + ': ' + error.message,
    );
    console.log(JSON.stringify(outcome));`;
  for (const [path, text] of Object.entries({ ...files, 'runner.mjs': runner })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  const { stdout } = await promisify(execFile)(process.execPath, [
    join(folder, 'runner.mjs'),
    join(folder, entry),
  ]);
  return JSON.parse(stdout.replaceAll(`${folder}/`, ''));
}

afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true })));

it('records decorator metadata, with interfaces imported as if they were values', async () => {
  const files = {
    'tools.ts': `
      import { Injectable, OnModuleInit } from '@nestjs/common';
      import { Ledger as Books, Options, Unit, unit } from './ledger.js';
      import * as ledger from './ledger.js';
      @Injectable()
      export class Billing {
        constructor(books: Books, options: Options, hook: OnModuleInit, again: ledger.Ledger, u: Unit) {}
        note = 'Options ' + unit;
      }`,
    'ledger.ts': `export class Ledger {} export interface Options {} export type Unit = 1; export const unit = 'cent';`,
  };
  const types = `Reflect.getMetadata('design:paramtypes', exports.Billing).map((type) => type.name)`;
  expect(await load(files, `[${types}, new exports.Billing().note]`)).toEqual([
    ['Ledger', 'Object', 'Object', 'Ledger', 'Object'],
    'Options cent',
  ]);
});

it('resolves relative imports as TypeScript does', async () => {
  const files = {
    'tools.ts': `
      import { a } from './a'; import { b } from './b.js'; import { c } from './c'; import d from './d.cjs';
      import e from './e.json' with { type: 'json' };
      export const value = [a, b, c, d, e, await Promise.resolve(import.meta.url.endsWith('/tools.ts'))];`,
    'a.ts': 'export const a: number = 1;',
    'b.ts': 'export enum B { Two = 2 } export const b = B.Two;',
    'c/index.ts': 'export const c = 3;',
    'd.cjs': 'module.exports = 4;',
    'e.json': '5',
  };
  expect(await load(files)).toEqual([1, 2, 3, 4, 5, true]);
});

const packageOf = (name, code) => ({
  [`node_modules/${name}/package.json`]: '{ "type": "module", "main": "index.js" }',
  [`node_modules/${name}/index.js`]: code,
});

it("shares Tercet's class-validator and lends its zod, to JavaScript files too", async () => {
  const files = {
    'tools.mjs': `import { isInt } from 'class-validator'; import { z } from 'zod';
      export const value = [isInt(1), z.string().parse('lent')];`,
    ...packageOf('class-validator', 'export const isInt = () => "theirs";'),
  };
  expect(await load(files)).toEqual([true, 'lent']);
});

it('loads the libraries behind class-validator only when a rule needs them', async () => {
  const files = {
    'tools.mjs': `
      import { createRequire } from 'node:module';
      import { isEmail, isPhoneNumber, isStrongPassword } from 'class-validator';
      const loaded = () => ['libphonenumber-js', 'validator'].filter((name) =>
        Object.keys(createRequire(import.meta.url).cache).some((file) => file.includes('/node_modules/' + name + '/')));
      export const value = [
        loaded(),
        ['a@example.com', 'a@'].map((text) => isEmail(text)),
        loaded(),
        ['+442071838750', '+44'].map((text) => isPhoneNumber(text)),
        ['Long-enough-1', 'weak'].map((text) => isStrongPassword(text)),
      ];`,
  };
  expect(await load(files)).toEqual([[], [true, false], ['validator'], [true, false], [true, false]]);
});

it.each([
  [
    'gives any other package the library itself',
    'other',
    { 'node_modules/validator.js': 'exports.a = 1;' },
    { a: 1 },
  ],
  [
    'fails at once if class-validator lacks a library',
    'class-validator',
    {},
    expect.stringContaining("Cannot find module 'validator'"),
  ],
])('%s', async (_, name, installed, outcome) => {
  const files = {
    'tools.mjs': `export const { default: value } = await import('./node_modules/${name}/index.js');`,
    [`node_modules/${name}/index.js`]: `module.exports = require('validator');`,
    ...installed,
  };
  expect(await load(files)).toEqual(outcome);
});

it("prefers the user's own zod", async () => {
  const files = {
    'tools.ts': `export { z as value } from 'zod';`,
    ...packageOf('zod', 'export const z = "theirs";'),
  };
  expect(await load(files)).toBe('theirs');
});

const COMMONJS_NEST = { 'package.json': '{ "dependencies": { "@nestjs/core": "11" } }' };

it.each([
  ['an ES module', {}],
  ['CommonJS', COMMONJS_NEST],
])('follows the paths and baseUrl of tsconfig.json in %s, after installed packages', async (_, manifest) => {
  const files = {
    'src/app.ts': `import { a } from '@app/common'; import { b } from '@app/common/b.js'; import { c } from 'src/c';
      import { d } from 'both'; export const value = [a, b, c, d];`,
    'tsconfig.json': '{ "extends": "./config/base.json", /* A comment. */ }',
    'config/base.json': JSON.stringify({
      compilerOptions: {
        baseUrl: '..',
        paths: { '@app/common': ['lib'], '@app/common/*': ['none/*', 'lib/*'] },
      },
    }),
    'lib/index.ts': `export * from './a';`,
    'lib/a.ts': 'export const a: number = 1;',
    'lib/b.ts': 'export const b = 2;',
    'src/c.ts': 'export const c = 3;',
    'both.ts': 'export const d = "alias";',
    ...packageOf('both', 'export const d = 4;'),
    ...manifest,
  };
  expect(await load(files)).toEqual([1, 2, 3, 4]);
});

it('runs the sources of a CommonJS Nest application as tsc would have compiled them', async () => {
  const files = {
    'app.ts': `
      import { basename } from 'path';
      import { made } from 'old'; import * as part from 'old/part'; import { n } from './data.json';
      import { Order } from './order';
      export { Shape } from './line';
      const typeOf = (entity, name) => Reflect.getMetadata('design:type', entity.prototype, name);
      const Line = typeOf(Order, 'line');
      export const value = [basename(__filename), made, part(), n, typeOf(Line, 'order').name, Line.order() === Order];`,
    'order.ts': `import { Optional } from '@nestjs/common'; import { Line } from './line';
      export class Order { @Optional() line: Line }`,
    'line.ts': `import { Optional } from '@nestjs/common'; import { Order } from './order';
      export interface Shape {}
      export class Line { @Optional() order: Order; static order = () => Order }`,
    'data.json': '{ "n": 3 }',
    'node_modules/old/index.js': 'Object.assign(exports, { ["ma" + "de"]: 1 });',
    'node_modules/old/part.js': 'module.exports = () => 2;',
    'tsconfig.json': '{ "compilerOptions": { "module": "CommonJS" } }',
    ...COMMONJS_NEST,
  };
  expect(await load(files)).toEqual(['app.ts', 1, 2, 3, 'Object', true]);
});

it("points stack traces at the user's lines", async () => {
  const files = {
    'tools.ts': 'interface A {\n  a: 1;\n}\n\nexport const trace = (): unknown => new Error().stack;',
  };
  expect(await load(files, 'exports.trace()')).toMatch(/tools\.ts:5:\d+/);
});

it("holds no package's source map in memory", async () => {
  const map = btoa('{"version":3,"sources":["a.ts"],"mappings":"AAAA"}');
  const library = `0;\n//# sourceMappingURL=data:application/json;base64,${map}\n`;
  const files = {
    'tools.mjs': `
      import { findSourceMap } from 'node:module';
      import { fileURLToPath } from 'node:url';
      export const value = [];
      for (const name of ['./own.cjs', 'library/a.cjs', 'library/a.mjs']) {
        await import(name);
        value.push(Boolean(findSourceMap(fileURLToPath(import.meta.resolve(name)))));
      }`,
    'own.cjs': library,
    'node_modules/library/a.cjs': library,
    'node_modules/library/a.mjs': library,
  };
  expect(await load(files)).toEqual([true, false, false]);
});

it("ends the compiler's thread once it is idle, and starts another when it is needed", async () => {
  const files = {
    'tools.mjs': `
      import { once } from 'node:events';
      import { transpile } from ${JSON.stringify(new URL('transpiler.js', LOADER))};
      const compile = (text) => transpile({ file: 'a.ts', text }).split('\\n')[0];
      // Some versions of Node first announce the thread of their own hooks.
      await new Promise(setImmediate);
      const started = once(process, 'worker');
      const first = compile('let a: 1');
      const [thread] = await started;
      thread.ref();
      await once(thread, 'exit');
      export const value = [first, compile('let b: 2')];`,
  };
  expect(await load(files)).toEqual(['let a;', 'let b;']);
});

it('leaves compiling to Jest when it runs inside a test', async () => {
  const file = fileURLToPath(new URL('../src/source-error.ts', import.meta.url));
  expect(await importUserFile(file)).toHaveProperty('SourceError');
});

it('reports a missing file', async () => {
  expect(await load({}, undefined, 'gone.ts')).toBe(
    'SetupError: gone.ts: there is no such file. Correct the path under "modules".',
  );
});

it.each([
  [
    'a syntax error',
    { 'a.ts': `import './b.js';`, 'b.ts': '\n\nconst x = ;\n\n' },
    'b.ts:3: Expression expected',
  ],
  ['a syntax error in JavaScript', { 'a.mjs': '\nconst x = ;' }, 'a.mjs:2: Expression expected'],
  [
    'a missing package',
    { 'a.ts': `\nimport 'left-out';` },
    'a.ts:2: cannot import "left-out". Install the package beside this file, or give its place under "paths" in tsconfig.json.',
  ],
  [
    'a missing import',
    { 'a.ts': `import './b.js';` },
    'a.ts:1: cannot import "./b.js". There is no such file.',
  ],
  [
    'a missing export',
    { 'a.ts': `type A = 1;\n\nimport { b } from './b.js';\nb();`, 'b.ts': 'export {};' },
    `a.ts:3: The requested module './b.js' does not provide an export named 'b'`,
  ],
  [
    'a missing import in CommonJS',
    { 'a.ts': `\nimport './b';`, ...COMMONJS_NEST },
    'a.ts:2: cannot import "./b". There is no such file.',
  ],
  [
    'an error thrown in CommonJS',
    { 'a.ts': `type A = 1;\n\nthrow new Error('No key.');`, ...COMMONJS_NEST },
    'a.ts:3: No key.',
  ],
  ['an error thrown on import', { 'a.ts': `type A = 1;\n\nthrow new Error('No key.');` }, 'a.ts:3: No key.'],
])('reports %s with its file and line', async (_, files, message) => {
  expect(await load(files)).toBe(`SetupError: ${message}`);
});
