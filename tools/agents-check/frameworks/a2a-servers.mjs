// An agent in each framework, served over A2A. It runs the tool that a message names, or repeats a file in base64.
import { once } from 'node:events';
import { DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { createOpenAI } from '@ai-sdk/openai';
import {
  A2AAgentExecutor,
  FunctionTool,
  getA2AAgentCard,
  InMemoryRunner,
  LlmAgent,
  LongRunningFunctionTool,
} from '@google/adk';
import { Mastra } from '@mastra/core';
import { Agent } from '@mastra/core/agent';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { MastraServer } from '@mastra/express';
import { InMemoryTaskStore as MastraTaskStore } from '@mastra/server/a2a/store';
import express from 'express';
import { z } from 'zod';
import { AdkModel } from './adk-model.mjs';

const Color = z.object({ color: z.string() });

async function listen() {
  const app = express().use(express.json());
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { app, url: `http://127.0.0.1:${server.address().port}` };
}

function adkReply({ text, inlineData, functionResponse }) {
  if (inlineData) return { text: `Read: ${inlineData.data}` };
  if (text === 'report') return { inlineData: { data: btoa('report'), mimeType: 'text/csv' } };
  if (functionResponse) {
    const { color, result } = functionResponse.response;
    return { text: color ? `question is done in ${color}` : (result ?? 'refused') };
  }
  const args = { message: 'Which color?', response_schema: z.toJSONSchema(Color) };
  return { functionCall: { name: text, args: text === 'question' ? args : {} } };
}

/** Each gives the address of its card. */
export const SERVERS = {
  async 'Google ADK'() {
    const { app, url } = await listen();
    const tool = (name, options) =>
      new FunctionTool({ name, description: name, execute: () => `${name} is done`, ...options });
    const question = new LongRunningFunctionTool({
      name: 'question',
      description: 'Asks.',
      execute: () => null,
    });
    const tools = [question, tool('stream'), tool('approval', { requireConfirmation: true })];
    const agent = new LlmAgent({ name: 'ask', model: new AdkModel(adkReply), tools });
    // This is what `toA2a` does, which has no way to allow a confirmation from a remote caller.
    const runConfig = { streamingMode: 'sse', allowRemoteToolConfirmation: true };
    const requestHandler = new DefaultRequestHandler(
      await getA2AAgentCard(agent, [{ url: `${url}/jsonrpc`, transport: 'JSONRPC' }]),
      new InMemoryTaskStore(),
      new A2AAgentExecutor({ runner: new InMemoryRunner({ agent }), runConfig }),
    );
    app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
    app.use('/jsonrpc', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
    return url;
  },

  async Mastra(model) {
    const { app, url } = await listen();
    const tool = (id, options) =>
      createTool({
        id,
        description: id,
        inputSchema: z.object({}),
        execute: () => `${id} is done`,
        ...options,
      });
    const question = tool('question', {
      suspendSchema: z.object({ message: z.string() }),
      resumeSchema: Color,
      execute: (_input, { agent: { resumeData, suspend } }) =>
        resumeData ? `question is done in ${resumeData.color}` : suspend({ message: 'Which color?' }),
    });
    const agent = new Agent({
      id: 'agent',
      name: 'agent',
      instructions: 'Use the tools.',
      model: createOpenAI(model).chat('scripted'),
      // Each tool is a skill on the card, and all of them lead to the agent.
      tools: {
        ask: tool('ask'),
        stream: tool('stream'),
        question,
        approval: tool('approval', { requireApproval: true }),
      },
    });
    const mastra = new Mastra({ agents: { agent }, storage: new InMemoryStore(), logger: false });
    await new MastraServer({ app, mastra, taskStore: new MastraTaskStore() }).init();
    return `${url}/api/.well-known/agent/agent-card.json`;
  },
};
