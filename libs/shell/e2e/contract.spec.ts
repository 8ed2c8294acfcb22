import { clients, shellContract } from 'tercet/testing';

describe.each(Object.keys(clients))('the %s shell', (shell) => {
  for (const [title, check] of shellContract({ shell, connect: clients[shell] })) test(title, check);
});

describe('the contract fails a shell that', () => {
  const spoiled = (change) => (target) => {
    const client = clients.rest(target);
    return { ...client, ...change(client) };
  };
  const withTasks = (change) => (client) => ({ tasks: { ...client.tasks, ...change(client.tasks) } });
  const rethrow = (reword) => (client) => ({
    call: (tool, input) => client.call(tool, input).catch((error) => Promise.reject(reword(error, tool))),
  });

  test.each([
    [
      'lists a hidden tool',
      /^lists/,
      (client) => ({ list: async () => [...(await client.list()), 'unexposed'] }),
    ],
    [
      'trims text',
      /^calls/,
      (client) => ({ call: (tool, { text }) => client.call(tool, { text: text.trim() }) }),
    ],
    [
      'tells hidden from missing',
      /hidden/,
      rethrow((error, tool) => (tool === 'bobs_only' ? new Error('No.') : error)),
    ],
    ['drops the messages of errors', /bad input/, rethrow(() => new Error('Bad request'))],
    [
      'answers an error as a result',
      /ToolError/,
      (client) => ({ call: (tool) => client.call(tool, {}).catch(String) }),
    ],
    ['drops the message of a condition', /condition/, rethrow(() => new Error('Forbidden'))],
    ['drops the link to a file', /link/, () => ({ call: async () => ({ content: [] }) })],
    [
      "keeps tasks under the caller's id alone",
      /tenants/,
      withTasks(({ get }) => ({ get: (id) => get(id).catch(() => ({ state: 'input_required' })) })),
    ],
    [
      'shows a wait as a question',
      /signal/,
      withTasks(({ get }) => ({ get: async (id) => ({ ...(await get(id)), state: 'input_required' }) })),
    ],
    ['ignores a cancel', /^cancels/, withTasks(() => ({ cancel: async () => {} }))],
    [
      'loses questions',
      /^carries a question/,
      withTasks(({ get }) => ({ get: async (id) => ({ ...(await get(id)), questions: {} }) })),
    ],
  ])('%s', async (_fault, title, change) => {
    const [, check] = shellContract({ shell: 'rest', connect: spoiled(change) }).find(([each]) =>
      title.test(each),
    );
    await expect(check()).rejects.toMatchObject({ code: 'ERR_ASSERTION' });
  });
});
