import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT, useProcesses } from '../../../apps/e2e/src/support/processes.js';

const { project } = useProcesses();
const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'examples')).map((name) => `examples/${name}/README.md`),
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((file) => `docs/${file}`),
]
  .filter((page) => page.endsWith('.md') && existsSync(join(ROOT, page)))
  .map((page) => ({ page, text: readFileSync(join(ROOT, page), 'utf8') }));

test('every example in the manual that stands on its own compiles against the built package', () => {
  const examples = pages.flatMap(({ page, text }) =>
    [...text.matchAll(/^```ts\n(import [^]*?)^```/gm)]
      .filter(([, code]) => !/from '\./.test(code))
      .map(([, code], index) => [`${page}.${index}.ts`, code]),
  );
  const compilerOptions = {
    noEmit: true,
    noUncheckedIndexedAccess: false,
    paths: {
      tercet: [join(ROOT, 'dist/libs/tercet/src/index.d.ts')],
      'tercet/*': [join(ROOT, 'dist/libs/*/src/index.d.ts')],
    },
  };
  const folder = project({
    ...Object.fromEntries(examples),
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify({
      extends: join(ROOT, 'tsconfig.base.json'),
      compilerOptions,
      include: examples.map(([name]) => name),
    }),
  });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));

  const { status, stdout } = spawnSync(process.execPath, [join(ROOT, 'node_modules/ts7/bin/tsc')], {
    cwd: folder,
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  expect(examples.length).toBeGreaterThan(5);
});

test("the stack's nginx treats requests as the manual's does", () => {
  const directives = (text) => text.match(/^ {2}(?:proxy_|client_|keepalive).*?;/gm);
  const [documented] = /```nginx[^]*?```/.exec(
    pages.find(({ page }) => page === 'docs/reference/proxy.md').text,
  );
  const shipped = readFileSync(join(ROOT, 'docker/nginx.conf'), 'utf8');
  expect(new Set(directives(shipped))).toEqual(new Set(directives(documented)));
  expect(directives(shipped)).toContain('  proxy_set_header Host $host;');
});

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (text) =>
  [...text.replace(/^```[^]*?^```/gm, '').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

test('every link in the manual leads to a file, and to a heading if it names one', () => {
  const leadsSomewhere = (page, link) => {
    const [target, anchor] = link.split('#');
    const file = join(ROOT, target ? join(dirname(page), target) : page);
    return existsSync(file) && (!anchor || anchorsOf(readFileSync(file, 'utf8')).includes(anchor));
  };
  const broken = pages.flatMap(({ page, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)]+)\)/g)]
      .filter(([, link]) => !leadsSomewhere(page, link))
      .map(([, link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
