import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { callOverAnp, callOverMcp, taskOverA2a } from './clients.mjs';
import { deploy } from './deployment.mjs';

/* One task, three protocols and a crash. With `--store redis://…` the four apps run as separate processes. */

const { store } = parseArgs({ options: { store: { type: 'string' } } }).values;
const [FILES, COPIES] = [3000, 3];

let scene = 0;
const tell = (what) => console.log(`\n${++scene}. ${what}`);
const show = (seen) => console.log(`   ${seen}`);

const folder = mkdtempSync(join(tmpdir(), 'tercet-demo-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const root = join(folder, 'files');
mkdirSync(root);
for (let n = 0; n < FILES; n++) writeFileSync(join(root, `photo-${n}.raw`), randomBytes(4096));
for (let n = 0; n < COPIES; n++)
  writeFileSync(join(root, `report-${n}.txt`), 'The same report. '.repeat(1000));

const [alice, bob] = [randomUUID(), randomUUID()];
const env = {
  FILES_ROOT: root,
  DEMO_STORE: store ?? join(folder, 'state.db'),
  ALICE_KEY: alice,
  BOB_KEY: bob,
};
const start = () => deploy(env, store !== undefined);

tell(`Tercet starts ${store ? 'as three gateways and a worker, on Redis' : 'as one process, on SQLite'}.`);
let servers = await start();
show(`It serves a folder of ${FILES + COPIES} files.`);

tell('Alice calls find_duplicates over MCP, and has a task at once.');
const { task_id, state } = await callOverMcp(servers.mcp, alice, 'find_duplicates', {});
show(`${task_id} is ${state}.`);

const read = async (key, wait_ms) => callOverAnp(servers.anp, key, 'task_get', { task_id, wait_ms });
let task;
do task = (await read(alice, 10)).result;
while (!task.progress && !task.error);
show(`Now it is ${task.state}: ${task.progress.message}.`);

tell('Everything is killed in the middle of the work, and started again.');
await servers.kill();
show(`kill -9 ${servers.pids}`);
const killedAt = Date.now();
servers = await start();

tell('Alice reads the same id over ANP.');
do task = (await read(alice, 8000)).result;
while (task.next);
assert.equal(task.state, 'completed');
const [{ paths, wasted_bytes }] = task.result.groups;
assert.equal(paths.length, COPIES);
show(`It is ${task.state}, ${((Date.now() - killedAt) / 1000).toFixed(1)} s after the kill.`);
show(`${paths.join(', ')} are the same, and waste ${wasted_bytes} bytes.`);

tell('And over A2A.');
const { status, artifacts } = await taskOverA2a(servers.a2a, alice, task_id);
assert.deepEqual(artifacts[0].parts.find(({ data }) => data).data, task.result);
show(`It is ${status.state}, with the same result as its artifact.`);

tell('Bob may use the same tool, but for him there is no such task.');
const { error } = await read(bob);
assert.equal(error.data.code, 'unknown_task');
show(`ANP: ${error.message}`);
await assert.rejects(
  taskOverA2a(servers.a2a, bob, task_id),
  ({ name }) => (show(`A2A: ${name}`), /TaskNotFound/.test(name)),
);

await servers.kill();
