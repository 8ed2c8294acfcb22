import { test } from 'node:test';
import { shellContract, type Connect } from 'tercet/testing';
import shell from './sample.shell.js';

/** The least that speaks the shell's protocol. Change the two together. */
const connect: Connect = ({ url, headers }) => {
  async function send<Answer>(path: string, init?: RequestInit): Promise<Answer> {
    const response = await fetch(url + path, { headers, ...init });
    if (response.ok) return (await response.json()) as Answer;
    const { code, detail } = (await response.json()) as { code: string; detail: string };
    throw Object.assign(new Error(detail), { code });
  }
  return {
    list: async () => (await send<{ name: string }[]>('/sample/tools')).map(({ name }) => name),
    call: (tool, input) => send('/sample/call', { method: 'POST', body: JSON.stringify({ tool, input }) }),
  };
};

for (const [title, check] of shellContract({ shell, connect })) void test(title, check);
