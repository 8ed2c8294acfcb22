import { followTask, type GatewayClient, type TaskReport } from '#clients';
import { describeWaiting, isFinal, TercetError, type JsonObject } from '#core';
import { printLines } from '../terminal.js';
import { askOnTerminal } from './form.js';
import { clearStatus, showStatus } from './status-line.js';

/** Shows a task's progress and answers its questions, until it ends or asks something that cannot be answered here. */
export async function followOnTerminal(
  client: GatewayClient,
  id: string,
  given: JsonObject,
): Promise<TaskReport> {
  const get = () => client.get(id);
  const isPending = ({ state }: TaskReport) => !isFinal(state) && state !== 'input_required';
  let shown: string | undefined;
  const onPending = (task: TaskReport) => {
    const notice = approvalNotice(task);
    if (notice && notice !== shown) {
      clearStatus();
      printLines(notice, process.stderr);
    }
    shown = notice;
    showStatus(task);
  };
  for (;;) {
    const task = await followTask(await get(), { get, isPending, onPending }).finally(clearStatus);
    if (isFinal(task.state) || !(await answerOne(client, task, given))) return task;
  }
}

/** An approval may take days, so it is told even where there is no terminal for a status line. */
function approvalNotice({ task_id, state, waiting }: TaskReport): string | undefined {
  if (state === 'awaiting_approval')
    return `An approver must agree first, with their own key: tercet tasks approve ${task_id}`;
  return waiting?.for === 'approval' ? describeWaiting(waiting) : undefined;
}

/** Resolves to whether there was an answer to try. */
async function answerOne(client: GatewayClient, task: TaskReport, given: JsonObject): Promise<boolean> {
  const questions = Object.entries(task.questions ?? {});
  const prepared = questions.find(([name]) => Object.hasOwn(given, name))?.[0];
  if (prepared !== undefined) {
    await client.respond(task.task_id, { [prepared]: given[prepared] });
    return true;
  }
  if (!questions[0] || !process.stdin.isTTY || !process.stderr.isTTY) return false;
  const [name, { message, schema }] = questions[0];
  try {
    await client.respond(task.task_id, { [name]: await askOnTerminal(message, schema) });
  } catch (error) {
    // The question is then asked again, unless someone else has answered it or the task has ended meanwhile.
    if (!(error instanceof TercetError && ['invalid_input', 'wrong_state'].includes(error.code))) throw error;
    printLines(error.message, process.stderr);
  }
  return true;
}
