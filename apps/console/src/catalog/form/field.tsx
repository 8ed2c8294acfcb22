import { useId, useState } from 'react';
import type { Json, JsonObject } from '#core';
import { Icon } from '../../parts/icon.js';
import { Name } from '../../parts/name.js';
import { JsonInput } from './json-input.js';
import { ScalarInput } from './scalar-input.js';
import { hintFor, objectIn, shapeOf, type Control } from './shape.js';

interface Described extends Control {
  readonly schema: JsonObject;
}

/** An object's fields. The form checks nothing, so that what a wrong input gets can be tried too. */
export function Fields({ schema, value, onChange }: Described) {
  const fields = Object.entries(objectIn(schema.properties));
  const given = new Map(Object.entries(objectIn(value)));
  const required = Array.isArray(schema.required) ? schema.required : [];

  function change(name: string, next: Json | undefined) {
    const changed = [...new Map(given).set(name, next)].filter(([, each]) => each !== undefined);
    onChange(changed.length > 0 ? Object.fromEntries(changed) : undefined);
  }

  if (fields.length === 0) return <p className="muted">The schema names no fields.</p>;
  return fields.map(([name, field]) => (
    <Field
      key={name}
      name={name}
      isRequired={required.includes(name)}
      schema={objectIn(field)}
      value={given.get(name)}
      onChange={(next) => change(name, next)}
    />
  ));
}

function Field({ name, isRequired, schema, ...control }: Described & { name: string; isRequired?: boolean }) {
  const id = useId();
  const shape = shapeOf(schema);
  const about = typeof schema.description === 'string' && (
    <p id={`${id}-about`} className="muted small">
      {schema.description}
    </p>
  );
  const hint = (
    <span className="muted small">
      {hintFor(schema)}
      {isRequired && ', required'}
    </span>
  );

  if (shape.kind === 'fields' || shape.kind === 'list') {
    return (
      <fieldset className="stack">
        <legend>
          <Name>{name}</Name> {hint}
        </legend>
        {about}
        {shape.kind === 'list' ? (
          <Items name={name} schema={shape.items} {...control} />
        ) : (
          <Fields schema={schema} {...control} />
        )}
      </fieldset>
    );
  }
  const input = { ...control, id, 'aria-describedby': about ? `${id}-about` : undefined };
  return (
    <div className="field">
      <span>
        <label htmlFor={id}>
          <Name>{name}</Name>
        </label>{' '}
        {hint}
      </span>
      {shape.kind === 'json' ? <JsonInput rows={2} {...input} /> : <ScalarInput shape={shape} {...input} />}
      {about}
    </div>
  );
}

function Items({ name, schema, value, onChange }: Described & { name: string }) {
  const items = Array.isArray(value) ? value : [];
  // A control keeps what was typed into it, so after a removal all start again from their values.
  const [removals, setRemovals] = useState(0);

  function remove(index: number) {
    setRemovals(removals + 1);
    onChange(items.toSpliced(index, 1));
  }

  return (
    <>
      {items.map((item, index) => (
        <div key={`${removals} ${index}`} className="item">
          <Field
            name={`${name}[${index}]`}
            schema={schema}
            value={item ?? undefined}
            onChange={(next) => onChange(items.with(index, next ?? null))}
          />
          <button
            type="button"
            className="quiet"
            title={`Remove ${name}[${index}]`}
            onClick={() => remove(index)}
          >
            <Icon name="cross" />
          </button>
        </div>
      ))}
      <div>
        <button type="button" onClick={() => onChange([...items, null])}>
          Add an item
        </button>
      </div>
    </>
  );
}
