import { test } from 'node:test';
import { shellContract, type Connect } from 'tercet/testing';
import shell from './slash.shell.js';

const connect: Connect = ({ url, headers }) => {
  async function send(body?: string): Promise<string> {
    const response = await fetch(`${url}/slash`, { method: body ? 'POST' : 'GET', headers, body });
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  }
  return {
    list: async () => (await send()).match(/(?<=^\/)\S+/gm) ?? [],
    call: async (tool, input): Promise<unknown> =>
      JSON.parse(await send(`/${tool} ${JSON.stringify(input)}`)),
  };
};

for (const [title, check] of shellContract({ shell, connect })) void test(title, check);
