import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse, stringify } from 'yaml';
import { CLI, serve } from './replicas.mjs';
import { runOfficial } from './suite.mjs';

const EXAMPLE = fileURLToPath(new URL('../../../examples/file-assistant', import.meta.url));

const LIST = { flags: ['--method', 'tools/list', '--strict'], expected: 'find_duplicates' };
const CALL = {
  flags: ['--method', 'tools/call', '--tool-name', 'list_directory', '--tool-args-json', '{}'],
  expected: 'tercet.yaml',
};

/** Has the official Inspector list and call the example's tools. Yields `{ name, problems }`. */
export async function* runInspector(folder) {
  const cwd = join(folder, 'example');
  const key = randomUUID();
  const settings = parse(readFileSync(join(EXAMPLE, 'tercet.yaml'), 'utf8'));
  const modules = settings.modules.map((file) => join(EXAMPLE, file));
  const auth = { apiKeys: [{ id: 'inspector', key, groups: ['developers'] }] };
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'tercet.yaml'), stringify({ ...settings, modules, auth }));

  const http = [
    `${await serve(join(cwd, 'tercet.yaml'))}/mcp`,
    '--header',
    `Authorization: Bearer ${key}`,
    '--stored-auth-only',
  ];
  const stdio = [process.execPath, CLI, 'stdio'];
  const runs = [
    ['HTTP', http, 'modern', LIST],
    ['HTTP', http, 'modern', CALL],
    ['HTTP', http, 'legacy', LIST],
    ['HTTP', http, 'legacy', CALL],
    ['stdio', stdio, 'legacy', CALL],
  ];
  for (const [transport, target, era, { flags, expected }] of runs) {
    const args = ['--cli', ...target, '--protocol-era', era, ...flags];
    // The Inspector keeps its settings in the home folder.
    const { passed, stdout, output } = await runOfficial('inspector', args, {
      cwd,
      env: { ...process.env, HOME: folder },
    });
    const name = `Inspector, ${era} over ${transport}: ${flags.slice(1, 4).join(' ')}`;
    yield { name, problems: passed && stdout.includes(expected) ? [] : [output.slice(-2000)] };
  }
}
