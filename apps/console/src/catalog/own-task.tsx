import type { ReactNode } from 'react';
import type { ConsoleAnswers } from '#admin';
import type { Json } from '#core';
import { AsyncContent } from '../components/async-content.js';
import { Notice, TaskStatus } from '../components/status.js';
import { useResource } from '../data/hooks.js';
import { STATE_DISPLAY } from '../data/types.js';
import { QuestionForms } from './questions.js';

type Task = ConsoleAnswers['ownTask'];

const isFinal = ({ state }: Task) => STATE_DISPLAY[state].isFinal === true;

/** Follows a call that has become a task to its end, and asks its questions on the way. */
export function OwnTask({ id, children }: { id: string; children: (result: Json) => ReactNode }) {
  return (
    <AsyncContent from={useResource<Task>(`api/console/own-tasks/${id}`, 1000, isFinal)}>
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
