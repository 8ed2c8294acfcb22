import { z } from 'zod';
import type { Policy } from '#config';
import { decodeJson, isAnonymous, isFinal, isStoredFile, jsonObject, TercetError } from '#core';
import type { Caller, Catalog, Origin, TaskEvent } from '#core';
import type { Exchange } from '#http';
import type { Answers, Engine } from '#tasks';

/* What anyone who is signed in may do as themselves. Being an operator opens no other caller's task here. */

export interface OwnTasksDependencies {
  readonly policy: Policy;
  readonly catalog: Catalog;
  readonly engine: Engine;
}

export const answers = z.strictObject({
  answers: jsonObject.default({}),
  declined: z.array(z.string()).default([]),
});

export const chatMessage = z.strictObject({
  message: z.string(),
  conversationId: z.string(),
  key: z.string(),
});

const MAX_OUTPUT_LENGTH = 20_000;

export async function ownTask({ gateway: { tasks }, params }: Exchange) {
  const task = await tasks.get(params.id ?? '');
  const { state, progress, waiting, questions, result, error, firstOutput } = task;
  const events = firstOutput === undefined || isFinal(state) ? [] : await tasks.history(task);
  return {
    ...{ state, progress, questions, error },
    waitsForApproval: waiting?.for === 'approval',
    /** The end of the text that it has emitted so far. */
    output: events.flatMap(textsIn).join('').slice(-MAX_OUTPUT_LENGTH),
    /** Links to stored files expire, and each read makes new ones. */
    hasLinks: result?.parts.some(isStoredFile) ?? false,
    result: result && decodeJson(result.plainJson),
  };
}

function textsIn(event: TaskEvent): string[] {
  return event.type === 'output'
    ? event.parts.flatMap((part) => (part.type === 'text' ? part.text : []))
    : [];
}

export async function answerOwnTask({ gateway, params }: Exchange, given: z.output<typeof answers>) {
  const { state } = await gateway.tasks.respond(params.id ?? '', given as Answers);
  return { state };
}

/** The first shell on which the whitelist gives a caller the configured assistant, if any does. */
export function assistantShell(
  { policy, catalog }: OwnTasksDependencies,
  caller: Caller,
): string | undefined {
  const { settings, shellNames } = policy.configuration;
  const entry = settings.assistant && !isAnonymous(caller) && catalog.entries.get('assistant');
  return entry ? shellNames.find((shell) => catalog.whitelist.allows(caller, shell, entry)) : undefined;
}

/** It is admitted as a call on that shell, and always becomes a task, so that the page can show the answer as it comes. */
export async function askAssistant(
  dependencies: OwnTasksDependencies,
  origin: Origin,
  { key, ...input }: z.output<typeof chatMessage>,
) {
  const shell = assistantShell(dependencies, origin.caller);
  if (!shell) throw new TercetError('unknown_tool', 'There is no assistant for you here.');
  const request = { tool: 'assistant', input, idempotencyKey: key, record: true, wait: 0 };
  const { task } = await dependencies.engine.pipeline.admit({ ...origin, shell }, request);
  if (!task) throw new Error('A recorded call has no task.');
  return { taskId: task.id };
}
