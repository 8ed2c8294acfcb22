import { setTimeout as sleep } from 'node:timers/promises';
import type { Session, TaskReport } from '#clients';
import { isFinal, TercetError, type JsonObject } from '#core';
import { printLines } from '../terminal.js';
import { askOnTerminal } from './form.js';
import { clearStatus, showStatus } from './status-line.js';

/** Each look is an audited call, so the pause grows to the `poll_after_ms` that a gateway asks for. */
const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 1000;

/** Resolves to the task once it has ended, or has a question that nobody here can answer. */
export async function follow(session: Session, id: string, given: JsonObject): Promise<TaskReport> {
  let isKnownHeld = false;
  try {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 1.25, LONGEST_PAUSE)) {
      const task = await session.get(id);
      if (isFinal(task.state)) return task;
      if (task.state === 'input_required') {
        clearStatus();
        if (!(await answerOne(session, task, given))) return task;
        pause = FIRST_PAUSE;
        continue;
      }
      const isHeld = task.state === 'awaiting_approval';
      if (isHeld && !isKnownHeld) {
        clearStatus();
        printLines(`An approver must agree first: tercet tasks approve ${id}`, process.stderr);
      }
      isKnownHeld = isHeld;
      showStatus(task);
      await sleep(pause);
    }
  } finally {
    clearStatus();
  }
}

/** Resolves to whether there was an answer to try. */
async function answerOne(session: Session, task: TaskReport, given: JsonObject): Promise<boolean> {
  const questions = Object.entries(task.questions ?? {});
  const prepared = questions.find(([name]) => Object.hasOwn(given, name))?.[0];
  if (prepared !== undefined) {
    await session.respond(task.task_id, { [prepared]: given[prepared] });
    return true;
  }
  if (!questions[0] || !process.stdin.isTTY || !process.stderr.isTTY) return false;
  const [name, { message, schema }] = questions[0];
  try {
    await session.respond(task.task_id, { [name]: await askOnTerminal(message, schema) });
  } catch (error) {
    // The question is then asked again, unless someone else has answered it or the task has ended meanwhile.
    if (!(error instanceof TercetError && ['invalid_input', 'wrong_state'].includes(error.code))) throw error;
    printLines(error.message, process.stderr);
  }
  return true;
}
