import { isFinal, TASK_STATES, TercetError, type TaskState } from '#core';
import { isHidden, type TaskRecord } from '../model/record.js';
import type { Operator } from './operator.js';
import type { OperatorFilter } from './search.js';

/** What became of one task. All but the first two say why it was left as it is. */
export type BulkOutcome =
  | 'retried'
  | 'canceled'
  | 'needs_force'
  | 'already_retried'
  | 'being_undone'
  | 'part_of_another'
  | 'over_quota'
  | 'changed';

export interface BulkPage {
  readonly results: { readonly task_id: string; readonly outcome: BulkOutcome }[];
  readonly cursor?: string;
}

/** `before` is when the tasks were counted, so that none that came or changed since is touched. */
export type BulkFilter = OperatorFilter & { readonly before: number };

/** Cancels one page of the unfinished tasks that match. */
export function cancelMatching(operator: Operator, filter: BulkFilter): Promise<BulkPage> {
  return actOnPage(
    operator,
    filter,
    (state) => !isFinal(state),
    async ({ id }) => {
      await operator.cancel(id);
      return 'canceled';
    },
  );
}

/** Retries one page of the failed tasks that match. */
export function retryMatching(operator: Operator, filter: BulkFilter, force: boolean): Promise<BulkPage> {
  return actOnPage(
    operator,
    filter,
    (state) => state === 'failed',
    async (task) => {
      const { retries, risk, undoing } = await operator.retryAdvice(task);
      // A failed task and its failed retry both match, and must not make two more runs between them.
      if (retries.length > 0) return 'already_retried';
      if (undoing) return 'being_undone';
      if (risk && !force) return 'needs_force';
      await operator.retry(task.id, { force });
      return 'retried';
    },
  );
}

/** Each may read a whole log. */
const AT_ONCE = 10;

const OUTCOME_OF_ERROR: Partial<Record<TercetError['code'], BulkOutcome>> = {
  wrong_state: 'changed',
  unknown_task: 'changed',
  quota_exceeded: 'over_quota',
};

async function actOnPage(
  operator: Operator,
  { states = TASK_STATES, ...filter }: BulkFilter,
  appliesIn: (state: TaskState) => boolean,
  act: (task: TaskRecord) => Promise<BulkOutcome>,
): Promise<BulkPage> {
  async function outcomeOf(task: TaskRecord): Promise<BulkOutcome> {
    // A called task follows its parent, and canceling an undo would leave steps as they are.
    if (isHidden(task)) return 'part_of_another';
    try {
      return await act(task);
    } catch (error) {
      const outcome = error instanceof TercetError && OUTCOME_OF_ERROR[error.code];
      if (outcome) return outcome;
      throw error;
    }
  }

  const { tasks, cursor } = await operator.list({ ...filter, states: states.filter(appliesIn) });
  const results = [];
  for (let at = 0; at < tasks.length; at += AT_ONCE) {
    const some = tasks.slice(at, at + AT_ONCE);
    results.push(
      ...(await Promise.all(
        some.map(async (task) => ({ task_id: task.id, outcome: await outcomeOf(task) })),
      )),
    );
  }
  return { results, cursor };
}
