import { compileSchema, copyJson, describeIssues, quote, TercetError, ToolError } from '#core';
import type { Json, JsonObject, Question, Questions, SchemaSource } from '#core';
import type { Reply } from './history.js';
import type { Run } from './run.js';

export interface Asking extends Omit<Question, 'schema'> {
  readonly schema: SchemaSource;
}

const gathered = new WeakMap<Run, Questions>();

export function samplingQuestion(request: JsonObject): Asking {
  const schema = { type: 'object', required: ['content'] };
  return { kind: 'sampling', message: "A completion from the client's model.", schema, request };
}

export const ROOTS_QUESTION: Asking = {
  kind: 'roots',
  message: 'The folders that the client has open.',
  schema: {
    type: 'object',
    required: ['roots'],
    properties: {
      roots: {
        type: 'array',
        items: { type: 'object', required: ['uri'], properties: { uri: { type: 'string' } } },
      },
    },
  },
};

/** The recorded answers, once there are good ones to all. Until then it ends the run with what is left to ask. */
export async function ask(run: Run, askings: Record<string, Asking>): Promise<Record<string, unknown>> {
  const answers: [string, unknown][] = [];
  const open: [string, Question][] = [];
  for (const [key, asking] of Object.entries(askings)) {
    const schema = compileSchema(asking.schema, 'input');
    const reply = run.resumed?.history.reply(key);
    if (reply === 'declined') throw new ToolError(`The question ${quote(key)} was declined.`);
    // The published schema was checked when the answer came. Rules that it cannot state are checked only here.
    const checked = reply && (await schema.check(copyJson(reply.answer)));
    if (checked && !checked.issues) {
      answers.push([key, checked.value]);
      continue;
    }
    const complaint = checked
      ? ` (The last answer was not accepted. ${describeIssues(checked.issues)}.)`
      : '';
    open.push([key, { ...asking, message: asking.message + complaint, schema: schema.json }]);
  }
  if (open.length === 0) return Object.fromEntries(answers);

  const questions = Object.fromEntries(open);
  checkAskable(run, questions);
  // Questions that are asked together, as in `Promise.all`, go to the caller together.
  const together = { ...gathered.get(run), ...questions };
  gathered.set(run, together);
  await Promise.resolve();
  throw run.wind({ type: 'ask', questions: gathered.get(run) ?? together });
}

/** Puts the questions of a called tool to this run's caller, and returns what they said. */
export function relay(run: Run, questions: Questions, scope: string) {
  const replies = Object.keys(questions).map((key): [string, Reply | undefined] => [
    key,
    run.resumed?.history.reply(key, scope),
  ]);
  const answers: [string, Json][] = [];
  const declined: string[] = [];
  for (const [key, reply] of replies) {
    if (!reply) {
      checkAskable(run, questions);
      throw run.wind({ type: 'ask', questions, scope });
    }
    if (reply === 'declined') declined.push(key);
    else answers.push([key, reply.answer]);
  }
  return { answers: Object.fromEntries(answers), declined };
}

function checkAskable(run: Run, questions: Questions): void {
  run.ensureLive();
  const { entry, request } = run.call;
  if (!entry.replayable) {
    throw new TercetError(
      'unsupported',
      `"${entry.info.name}" cannot ask a question: an answer replays the handler, and this one may not run twice. ` +
        'Its author should put its side effects in ctx.step and set resumable: true.',
    );
  }
  const lacking = Object.values(questions).find(
    ({ kind }) => kind !== 'form' && !request.abilities?.includes(kind),
  );
  if (lacking) {
    const needs = `needs the client's ${lacking.kind} capability, which only an MCP client can declare`;
    throw new TercetError('unsupported', `"${entry.info.name}" ${needs}, and this client did not.`, {
      lacking: lacking.kind,
    });
  }
  run.journal.ensureRoom();
}
