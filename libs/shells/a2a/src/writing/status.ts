import type { JsonObject, Task } from 'tercet/shell';
import { STATES, type Address, type Message, type Part, type Status } from '../model.js';
import { askForAnswers, AWAITING_APPROVAL, describeProgress, summarize } from './wording.js';

/** A task's condition at one point of its log. */
export type Moment = Pick<Task, 'state' | 'cursor' | 'progress' | 'questions' | 'result' | 'error'>;

/** A task that another protocol started has no context, so it is a context of its own. */
export function addressOf({ id, contextId = id }: Pick<Task, 'id' | 'contextId'>): Address {
  return { taskId: id, contextId };
}

export function statusOf(address: Address, moment: Moment, at: number): Status {
  const message = remarkOn(address, moment);
  return { state: STATES[moment.state], message, timestamp: new Date(at).toISOString() };
}

/** What the agent says of a moment. Its id comes from the log, so it is the same on every reading and replica. */
export function remarkOn({ taskId, contextId }: Address, moment: Moment): Message | undefined {
  const parts = partsFor(moment);
  return parts && { messageId: `${taskId}.${moment.cursor}`, role: 'ROLE_AGENT', parts, taskId, contextId };
}

function partsFor({ state, progress, questions = {}, result, error }: Moment): Part[] | undefined {
  const both = (text: string, data: object) => [{ text }, { data: data as JsonObject }];
  switch (state) {
    case 'queued':
      return undefined;
    case 'running':
      return progress && both(describeProgress(progress), { progress });
    case 'awaiting_approval':
      return [{ text: AWAITING_APPROVAL }];
    case 'input_required':
      return both(askForAnswers(questions), { questions });
    case 'completed':
      return [{ text: summarize(result) }];
    case 'failed':
    case 'canceled':
    case 'rejected':
      return error && both(error.message, { error });
  }
}
