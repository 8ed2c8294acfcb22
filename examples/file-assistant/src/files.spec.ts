import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { ToolError } from 'tercet';
import { Browser, ListInput, PreviewInput } from './browser.js';
import { timeIn } from './clock.js';
import { Duplicates, DuplicatesInput } from './duplicates.js';
import { Root } from './root.js';
import { Search, SearchInput } from './search.js';

let base, root;

function write(files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(base, 'root', path)), { recursive: true });
    writeFileSync(join(base, 'root', path), content);
  }
}
const link = (path, target) => symlinkSync(target, join(base, 'root', path));
const context = (overrides) => ({ signal: new AbortController().signal, progress() {}, ...overrides });
const list = (input) => new Browser(root).list({ ...new ListInput(), ...input });
const preview = (input) => new Browser(root).preview({ ...new PreviewInput(), ...input });
const search = (input, ctx) => new Search(root).search({ ...new SearchInput(), ...input }, context(ctx));
const duplicates = (input, ctx) =>
  new Duplicates(root).find({ ...new DuplicatesInput(), ...input }, context(ctx));
const nextOffset = ({ more }) => more && Number(/offset (\d+)/.exec(more)[1]);

beforeEach(async () => {
  base = mkdtempSync(join(tmpdir(), 'file-assistant-'));
  write({ 'docs/a.txt': 'plain' });
  root = await Root.at(join(base, 'root'));
});
afterEach(() => rmSync(base, { recursive: true }));

describe('the root folder', () => {
  beforeEach(() => {
    write({
      '../secret.txt': 'secret',
      '../root-two/b.txt': 'secret',
      '.env': 'secret',
      '.git/config': 'secret',
    });
    link('out', '..');
    link('out.txt', '../secret.txt');
    link('sibling', '../root-two');
    link('env', '.env');
    link('dangling', '../nothing');
    link('docs/loop', '..');
    link('inside.txt', 'docs/a.txt');
    execFileSync('mkfifo', [join(base, 'root/pipe')]);
  });

  it.each([
    ...['nothing', 'out.txt', 'out/secret.txt', 'out/nothing', 'out/root/docs/a.txt', 'sibling/b.txt'],
    ...['.env', '.git/config', 'env', 'dangling', 'pipe', 'docs/a.txt/b', 'a\0b'],
  ])('answers for %j as for a missing file', async (path) => {
    await expect(preview({ path })).rejects.toEqual(
      new ToolError(`${JSON.stringify(path)} was not found. Use list_directory to see what there is.`),
    );
  });

  it('refuses a path that leaves it, whether or not the path comes back', async () => {
    for (const path of [
      '..',
      '../secret.txt',
      'docs/../../nothing',
      '../root/docs/a.txt',
      join(base, 'root/docs'),
    ]) {
      await expect(preview({ path })).rejects.toThrow(/^The path leaves the root folder/);
    }
  });

  it('follows a link that stays inside', async () => {
    expect(await preview({ path: './docs/../inside.txt' })).toEqual({
      path: 'inside.txt',
      size: 5,
      text: 'plain',
    });
  });

  it('shows nothing else in a listing, a search or a comparison', async () => {
    expect((await list()).entries.map(({ name }) => name)).toEqual(['docs', 'inside.txt']);
    expect(await search({ query: 'secret' })).toEqual({ matches: [] });
    expect(await duplicates()).toEqual({ files_scanned: 1, wasted_bytes: 0, groups: [] });
  });

  it('names the right tool for a path of the other kind', async () => {
    await expect(preview({ path: 'docs' })).rejects.toThrow(
      '"docs" is a directory. Use list_directory for it.',
    );
    await expect(list({ path: 'docs/a.txt' })).rejects.toThrow(
      '"docs/a.txt" is a file. Use preview_file for it.',
    );
  });

  it('keeps the absolute path out of the error for a file that has gone', async () => {
    const file = await root.find('docs/a.txt');
    rmSync(file.location);
    await expect(root.read(file, async () => 0)).rejects.toEqual(
      new ToolError('"docs/a.txt" cannot be read.'),
    );
  });

  it('must be a folder', async () => {
    await expect(Root.at(join(base, 'secret.txt'))).rejects.toThrow('Set FILES_ROOT');
  });
});

describe('list_directory', () => {
  it('gives 200 entries and says how to get the rest', async () => {
    write(Object.fromEntries(Array.from({ length: 203 }, (_, index) => [`many/${1000 + index}`, 'x'])));
    const first = await list({ path: 'many' });
    expect(first).toMatchObject({ total: 203, more: '3 more. Call again with offset 200.' });
    expect(first.entries).toHaveLength(200);
    const rest = await list({ path: 'many', offset: 200 });
    expect(rest.entries.map(({ name }) => name)).toEqual(['1200', '1201', '1202']);
    expect(rest.more).toBeUndefined();
  });
});

describe('preview_file', () => {
  it('gives 1,024 bytes and says how to get the rest', async () => {
    write({ long: 'x'.repeat(1030) });
    expect(await preview({ path: 'long' })).toEqual({
      path: 'long',
      size: 1030,
      text: 'x'.repeat(1024),
      more: '6 more bytes. Call again with offset 1024.',
    });
  });

  it('gives any text back whole, page by page', async () => {
    const texts = fc.string({
      unit: fc.constantFrom('a', 'é', '語', '😀', '\n'),
      maxLength: 20,
      size: 'max',
    });
    const property = fc.asyncProperty(texts, fc.integer({ min: 4, max: 12 }), async (text, max_bytes) => {
      write({ text });
      let read = '';
      for (let offset = 0; offset !== undefined;) {
        const page = await preview({ path: 'text', offset, max_bytes });
        expect(Buffer.byteLength(page.text)).toBeLessThanOrEqual(max_bytes);
        read += page.text;
        offset = nextOffset(page);
      }
      expect(read).toBe(text);
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('starts at the next character when the offset is inside one', async () => {
    write({ text: '😀ab' });
    expect((await preview({ path: 'text', offset: 1 })).text).toBe('ab');
    expect((await preview({ path: 'text', offset: 1e30 })).text).toBe('');
  });

  it('says that a binary file is binary', async () => {
    write({ image: Buffer.from([0x89, 0x50, 0x4e, 0x47]), zeros: Buffer.alloc(9) });
    for (const path of ['image', 'zeros']) expect(await preview({ path })).toMatchObject({ binary: true });
  });
});

describe('search_text', () => {
  it('finds literal text in any case, outside binary files and node_modules', async () => {
    write({ 'b.txt': 'no\r\nA.C (1)\r\nabc (1)', bin: 'a.c (1)\0', 'node_modules/c.txt': 'a.c (1)' });
    expect(await search({ query: 'a.c (1)' })).toEqual({
      matches: [{ path: 'b.txt', line: 2, text: 'A.C (1)' }],
    });
    expect(await search({ query: 'a.c (1)', case_sensitive: true, skip: [] })).toEqual({
      matches: [{ path: 'node_modules/c.txt', line: 1, text: 'a.c (1)' }],
    });
  });

  it('pages through the matches', async () => {
    write({ hits: 'hit\nhit\nhit' });
    const first = await search({ query: 'hit', limit: 2 });
    expect(first.matches.map(({ line }) => line)).toEqual([1, 2]);
    expect(await search({ query: 'hit', limit: 2, offset: nextOffset(first) })).toEqual({
      matches: [{ path: 'hits', line: 3, text: 'hit' }],
    });
  });

  it('shows whole characters around the match in a long line', async () => {
    write({ long: `${'😀'.repeat(500)} hit ${'😀'.repeat(500)}` });
    const { matches } = await search({ query: 'hit' });
    expect(matches[0].text).toBe(`…${'😀'.repeat(39)} hit ${'😀'.repeat(39)}…`);
  });

  it('says when a file was too large to search', async () => {
    write({ huge: 'x'.repeat(8 * 1024 * 1024 + 1) });
    expect((await search({ query: 'x' })).note).toBe(
      'Files not searched, being unreadable or over 8 MiB: 1.',
    );
  });
});

describe('find_duplicates', () => {
  beforeEach(() =>
    write({ a: 'one', 'x/a': 'one', b: 'two', c: 'longer', 'x/c': 'longer', e: '', 'x/e': '' }),
  );

  it('groups equal files, the most wasteful first, and reports its progress', async () => {
    const reports = [];
    expect(await duplicates({}, { progress: (done, total) => reports.push([done, total]) })).toEqual({
      files_scanned: 8,
      wasted_bytes: 9,
      groups: [
        { size: 6, copies: 2, wasted_bytes: 6, paths: ['c', 'x/c'] },
        { size: 3, copies: 2, wasted_bytes: 3, paths: ['a', 'x/a'] },
      ],
    });
    expect(reports.map(([done]) => done)).toEqual(Array.from({ length: 13 }, (_, index) => index + 1));
    expect(reports.at(-1)).toEqual([13, 13]);
    expect((await duplicates({ limit: 1 })).more).toMatch(/^1 more/);
  });

  it.each([
    ['listing', 2],
    ['comparing', 9],
  ])('stops when it is canceled while %s', async (_, stopAt) => {
    const controller = new AbortController();
    let furthest = 0;
    const progress = (done) => (furthest = done) === stopAt && controller.abort(new Error('canceled'));
    await expect(duplicates({}, { signal: controller.signal, progress })).rejects.toThrow('canceled');
    expect(furthest).toBe(stopAt);
  });
});

describe('current_time', () => {
  const now = new Date('2026-12-31T18:30:05Z');

  it.each([
    ['UTC', '2026-12-31T18:30:05+00:00', 'Thursday'],
    ['Asia/Kolkata', '2027-01-01T00:00:05+05:30', 'Friday'],
    ['America/New_York', '2026-12-31T13:30:05-05:00', 'Thursday'],
  ])('tells the time in %s', (timezone, time, weekday) => {
    expect(timeIn(timezone, now)).toEqual({ timezone, time, weekday });
  });

  it('says what a time zone looks like', () => {
    expect(() => timeIn('Mars', now)).toThrow(
      '"Mars" is not a time zone. Use an IANA name, such as Asia/Tokyo.',
    );
  });
});
