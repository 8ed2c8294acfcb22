import { randomUUID } from 'node:crypto';
import { AgentCard, Role, TaskState } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { z } from 'zod';
import { lookUp, setup, zodInput } from '../workload.mjs';

const parameters = zodInput(z);

const card = AgentCard.fromJSON({
  name: 'bench',
  version: '1.0.0',
  capabilities: {},
  supportedInterfaces: [
    { url: `http://127.0.0.1:${setup.port}/a2a`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
  ],
});

const asMessage = ({ contextId }, parts) =>
  AgentEvent.message({ messageId: randomUUID(), contextId, role: Role.ROLE_AGENT, parts });

// One event with the finished task is the fewest that the SDK can store.
const asTask = ({ taskId, contextId }, parts) =>
  AgentEvent.task({
    id: taskId,
    contextId,
    status: { state: TaskState.TASK_STATE_COMPLETED, timestamp: new Date().toISOString() },
    artifacts: [{ artifactId: 'result', parts }],
    history: [],
  });

// Tercet stores a call as a task when its tool writes, so the peer does the same.
const reply = setup.tool?.effect === 'write' ? asTask : asMessage;

const executor = {
  async execute(context, bus) {
    const input = parameters.parse(context.userMessage.parts[0].content.value.input);
    bus.publish(reply(context, [{ content: { $case: 'text', value: lookUp(input) } }]));
    bus.finished();
  },
};

const store = setup.store === 'sqlite' ? (await import('./a2a-sqlite.mjs')).store : new InMemoryTaskStore();
const requestHandler = new DefaultRequestHandler(card, store, executor);
express()
  .disable('etag')
  .disable('x-powered-by')
  .use('/a2a', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(setup.port, '127.0.0.1');
