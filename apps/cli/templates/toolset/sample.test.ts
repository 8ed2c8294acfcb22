import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startGateway } from 'tercet/testing';
import { SampleTools } from './sample.js';

const starting = startGateway({
  modules: [SampleTools],
  config: { expose: [{ tools: ['sample_*'], to: ['group:staff'] }] },
});
after(async () => (await starting).stop());

const staff = async () => (await starting).as({ groups: ['staff'] }, 'mcp');

void test('finds a record by its id', async () => {
  const caller = await staff();
  assert.deepEqual(await caller.call('sample_find', { id: '1' }), { id: '1', title: 'The first record' });
});

void test('says when there is no such record', async () => {
  const caller = await staff();
  await assert.rejects(caller.call('sample_find', { id: '2' }), { message: 'There is no record 2.' });
});

void test('refuses an empty id', async () => {
  const caller = await staff();
  await assert.rejects(caller.call('sample_find', { id: '' }), { code: 'invalid_input' });
});
