import { useState, type SubmitEvent } from 'react';
import type { PresentedTask } from '#admin';
import type { Json, Question, Questions } from '#core';
import { Code, JsonCode } from '../components/code.js';
import { Card } from '../components/containers.js';
import { Notice } from '../components/status.js';
import { useAction, useResource } from '../data/hooks.js';
import { request } from '../data/request.js';
import type { ConsoleSession } from '../data/types.js';
import { EMPTY_VALUES, fieldTypeOf } from './form/field-type.js';
import { Field, SchemaFields } from './form/fields.js';

/** For a task's page: the forms, if the task is the reader's own. A called task's questions go to the task that called it. */
export function OwnQuestions({ task }: { task: PresentedTask }) {
  const reader = useResource<ConsoleSession>('api/console/session', 15_000).data?.caller;
  const isOwn =
    reader?.id === task.caller && reader.tenant === task.tenant && !task.parent_id && !task.undo_of;
  if (!isOwn || !task.questions) return null;
  return (
    <Card title="Your call asks">
      <div className="padded stack">
        <QuestionForms taskId={task.task_id} questions={task.questions} />
      </div>
    </Card>
  );
}

/** A form for each open question of a task. Only the task's own caller can answer. */
export function QuestionForms({ taskId, questions }: { taskId: string; questions: Questions }) {
  return Object.entries(questions).map(([name, question]) => (
    <QuestionForm key={`${name} ${question.message}`} {...{ taskId, name, question }} />
  ));
}

function QuestionForm({ taskId, name, question }: { taskId: string; name: string; question: Question }) {
  const { message, schema, url, request: parameters } = question;
  const [value, onChange] = useState<Json>();
  const { run, isBusy, error } = useAction();
  const { kind } = fieldTypeOf(schema);
  const respond = (body: object) => run(() => request(`api/console/own-tasks/${taskId}/respond`, { body }));

  function submit(event: SubmitEvent) {
    event.preventDefault();
    respond({ answers: { [name]: value === undefined ? (EMPTY_VALUES[kind] ?? {}) : value } });
  }

  return (
    <form className="stack" aria-label={`Question: ${name}`} onSubmit={submit}>
      <p className="prose" dir="auto">
        <strong>{message}</strong>
      </p>
      {/* Never a link: an upstream may have chosen it. */}
      {url && <Code label="Address to open" text={url} />}
      {parameters && <JsonCode label="Request" value={parameters} />}
      {kind === 'fields' ? (
        <SchemaFields {...{ schema, value, onChange }} />
      ) : (
        <Field name="answer" {...{ schema, value, onChange }} />
      )}
      {error && <Notice tone="bad">{error}</Notice>}
      <div className="row">
        <button className="primary" aria-busy={isBusy}>
          Answer
        </button>
        <button type="button" onClick={() => respond({ declined: [name] })}>
          Decline
        </button>
      </div>
    </form>
  );
}
