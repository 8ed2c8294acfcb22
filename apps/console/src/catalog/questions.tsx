import { useState, type SubmitEvent } from 'react';
import type { Json, Question, Questions } from '#core';
import { Code, JsonCode } from '../components/code.js';
import { Notice } from '../components/status.js';
import { useAction } from '../data/hooks.js';
import { request } from '../data/request.js';
import { EMPTY_VALUES, fieldTypeOf } from './form/field-type.js';
import { Field, SchemaFields } from './form/fields.js';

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
