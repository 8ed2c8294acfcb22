import { clients, Session, type TaskReport } from '#clients';
import { TercetError, type ErrorCode } from '#core';
import { Connection, type ConnectionOptions } from '../connection.js';
import { CommandError } from '../failure.js';
import { ANSWER_IS_NO } from '../inspection.js';
import { parseObject } from '../json-object.js';
import { printError, printJson, printLines } from '../terminal.js';
import { follow } from './follow.js';
import { readInput } from './input.js';
import { clearStatus } from './status-line.js';

export interface CallOptions extends ConnectionOptions {
  readonly via: keyof typeof clients;
  readonly input?: string;
  readonly answers?: string;
  readonly detach?: boolean;
  readonly task?: string;
  readonly json?: boolean;
}

type Outcome = Omit<TaskReport, 'task_id' | 'state'> & Partial<TaskReport>;

/** These say that the gateway could not be asked, and nothing about the call. */
const NOT_AN_ANSWER: readonly ErrorCode[] = ['unavailable', 'not_found'];

const howToFollow = (id: string) => `"tercet call --task ${id}"`;

/** Makes the call, prints what came of it, and resolves to the exit status. */
export async function run(tool: string | undefined, fields: string[], options: CallOptions): Promise<number> {
  if ((tool === undefined) === (options.task === undefined))
    throw new CommandError('Name either a tool or a --task. "tercet tools" lists the tools.');
  const input = await readInput(fields, options.input);
  const answers = parseObject('--answers', options.answers ?? '{}');
  const connection = await Connection.to('public', options);
  const session = new Session(clients[options.via](connection));

  let id = options.task;
  let outcome: Outcome;
  try {
    const begun = tool === undefined ? undefined : await session.begin(tool, input);
    id ??= begun?.id;
    if (id === undefined) outcome = { state: 'completed', result: begun?.result };
    else if (options.detach) outcome = { task_id: id };
    else {
      leaveOnInterrupt(id);
      outcome = await follow(session, id, answers);
    }
  } catch (error) {
    if (error instanceof TercetError && error.code === 'unauthenticated')
      throw connection.unknownCaller(error.message);
    if (!(error instanceof TercetError) || NOT_AN_ANSWER.includes(error.code)) {
      if (id !== undefined)
        printLines(`The task may go on. Follow it with ${howToFollow(id)}.`, process.stderr);
      throw error instanceof TypeError && error.cause ? connection.unreachable(error) : error;
    }
    // A refused answer leaves its task waiting, so only a refused call is known to have failed.
    outcome = {
      state: id ? undefined : 'failed',
      task_id: id,
      error: { code: error.code, message: error.message },
    };
  }
  return report(outcome, options);
}

/** Interrupting work with side effects is a decision of its own, so Ctrl-C only stops the watching. */
function leaveOnInterrupt(id: string): void {
  process.once('SIGINT', () => {
    clearStatus();
    const advice = `Follow it with ${howToFollow(id)},\nor end it with "tercet call task_cancel task_id=${id}".`;
    printLines(`\nThe task goes on. ${advice}`, process.stderr);
    process.exit(130);
  });
}

function report(
  { state, task_id, result, error, questions }: Outcome,
  { json, detach }: CallOptions,
): number {
  const isLeft = detach && task_id !== undefined && !error;
  if (json) printJson({ state, task_id, result, error, questions });
  else if (isLeft) printLines(task_id);
  else if (state === 'completed') printResult(result);
  else if (error) printError(`${error.message} (${error.code})`);
  else if (!questions) printError(`The task was ${state ?? 'lost'}.`);
  else {
    const asked = Object.entries(questions).map(([name, { message }]) => `  ${name}: ${message}`);
    const advice = `Answer with ${howToFollow(task_id ?? '')} on a terminal, or add --answers.`;
    printLines(['The tool asks:', ...asked, advice].join('\n'), process.stderr);
  }
  return isLeft || state === 'completed' ? 0 : ANSWER_IS_NO;
}

function printResult(result: Outcome['result']): void {
  if (typeof result === 'string') printLines(result);
  else printJson(result ?? null);
}
