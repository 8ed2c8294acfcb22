// A start takes about as long as Node needs to load its modules. So these tests hold which those are, and time nothing.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, useProcesses } from '../../e2e/src/support/processes.js';
import { until } from '../../e2e/src/support/waiting.js';

const { project, run, serve } = useProcesses();

const names = (text) => text.trim().split(/\s+/);

/** Before adding a package here, try to import it only where its feature is configured or used. */
const ALWAYS = names(`
  @nestjs/common @nestjs/core fast-safe-stringify iterare path-to-regexp reflect-metadata rxjs tslib uid
  commander yaml zod import-meta-resolve fastest-levenshtein lru-cache
  libsql @neon-rs/load detect-libc
  @scure/base canonicalize ipaddr.js structured-headers
  pino @pinojs/redact atomic-sleep on-exit-leak-free pino-std-serializers quick-format-unescaped
  safe-stable-stringify sonic-boom thread-stream
  prom-client @opentelemetry/api bintrees tdigest
`);
const FOR_HTTP = names(`
  fastify @fastify/error @fastify/forwarded @fastify/proxy-addr abstract-logging avvio fast-decode-uri-component
  fast-deep-equal fast-json-stringify fast-querystring fastq find-my-way process-warning ret reusify rfdc
  safe-regex2 secure-json-parse semver toad-cache
`);

const PROJECT = {
  'tercet.yaml': { modules: ['tools.mjs'], expose: [{ tools: ['*'], to: ['local'] }] },
  'tools.mjs': `
    import { defineTool } from 'tercet';
    export const ping = defineTool({ name: 'ping', description: 'Answers.', effect: 'read' }, () => 'pong');`,
};

/** Gives the URL of each file that `act` has run, in any of its processes and threads. */
async function filesLoaded(act) {
  const cwd = project(PROJECT);
  const folder = join(cwd, 'coverage');
  await act(cwd, { NODE_V8_COVERAGE: folder });
  return readdirSync(folder)
    .flatMap((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')).result)
    .map(({ url }) => url)
    .filter((url) => url.startsWith('file:'));
}

function packagesBesides(expected, files) {
  const packages = new Set(files.flatMap((url) => /.*\/node_modules\/((@.+?\/)?.+?)\//.exec(url)?.[1] ?? []));
  expect(packages).toContain('@nestjs/core');
  return [...packages].filter((name) => !expected.includes(name));
}

let served;
const filesOfServe = () =>
  (served ??= filesLoaded(async (cwd, env) => {
    const { url, kill } = await serve(cwd, { env });
    // "Ready." is logged a moment before signals are handled, and a process that dies of one writes no coverage.
    await fetch(`${url}/readyz`);
    await kill('SIGTERM');
  }));

test('"tercet serve" loads no package of a feature that is not configured', async () => {
  const files = await filesOfServe();
  expect(packagesBesides([...ALWAYS, ...FOR_HTTP], files)).toEqual([]);
  // Fastify takes this one class from it. The rest is a compiler for schemas.
  expect(files).not.toContainEqual(expect.stringContaining('fast-json-stringify/index.js'));
});

test('"tercet stdio" also does without the HTTP server', async () => {
  const files = await filesLoaded((cwd, env) => run(['stdio'], { cwd, env, input: '' }));
  expect(packagesBesides(ALWAYS, files)).toEqual([]);
});

// Nx builds each project by itself, and does not bundle it.
const isBundled =
  process.env.CI || readFileSync(join(ROOT, 'dist/libs/host/src/index.js'), 'utf8').includes('class ');

(isBundled ? test : test.skip)('the build leaves a start few files of its own to load', async () => {
  const own = (await filesOfServe()).filter((url) => !url.includes('/node_modules/'));
  expect(own.length).toBeLessThan(120);
});

(isBundled ? test : test.skip)('the build bundles the packages that no application shares', async () => {
  const bundled = /\/node_modules\/(fastify|pino|yaml|zod)\//;
  expect((await filesOfServe()).filter((url) => bundled.test(url))).toEqual([]);
});

// Node 20 keeps no compiled code.
(parseInt(process.versions.node) >= 22 ? test : test.skip)(
  'a server saves its compiled code while it runs',
  async () => {
    const cwd = project(PROJECT);
    const { child } = await serve(cwd, { env: { XDG_CACHE_HOME: cwd } });
    await until(() => readdirSync(join(cwd, 'tercet/v8'), { recursive: true }).length > 100);
    expect(child.exitCode).toBeNull();
  },
);
