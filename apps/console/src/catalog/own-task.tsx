import type { ReactNode } from 'react';
import type { ConsoleAnswers } from '#admin';
import type { Json } from '#core';
import { AsyncContent } from '../components/async-content.js';
import { RENEW_LINKS_MS } from '../components/file-list.js';
import { Notice, TaskStatus } from '../components/status.js';
import { useResource } from '../data/hooks.js';
import { STATE_DISPLAY } from '../data/types.js';
import { QuestionForms } from './questions.js';

type Task = ConsoleAnswers['ownTask'];

function pollAfter(task?: Task): number | false {
  if (!task || !STATE_DISPLAY[task.state].isFinal) return 1000;
  return task.hasLinks && RENEW_LINKS_MS;
}

/** Follows a call that has become a task to its end, and asks its questions on the way. */
export function OwnTask({ id, children }: { id: string; children: (result: Json) => ReactNode }) {
  return (
    <AsyncContent from={useResource<Task>(`api/console/own-tasks/${id}`, pollAfter)}>
      {({ state, progress, waitsForApproval, output, questions, error, result = null }) => (
        <>
          {output && (
            <p className="prose" dir="auto">
              {output}
            </p>
          )}
          <div className="row" role="status">
            {state !== 'completed' && <TaskStatus state={waitsForApproval ? 'awaiting_approval' : state} />}
            {state === 'running' && <bdi className="muted">{progress?.message}</bdi>}
          </div>
          {questions && <QuestionForms taskId={id} questions={questions} />}
          {error && <Notice tone="bad">{error.message}</Notice>}
          {state === 'completed' && children(result)}
        </>
      )}
    </AsyncContent>
  );
}
