import { useId, useState } from 'react';
import type { Json, JsonObject } from '#core';
import { Icon } from '../../components/icon.js';
import { Notice } from '../../components/status.js';
import { Identifier } from '../../components/text.js';
import {
  ChoiceInput,
  describeBlank,
  FilePicker,
  JsonInput,
  NumberInput,
  TextInput,
  type ValueProps,
} from './controls.js';
import { asObject, canShow, EMPTY_VALUES, fieldTypeOf, hintFor, isSame } from './field-type.js';

/*
 * A form for a JSON Schema. It shows all that it will send, and adds nothing, not even defaults. It validates nothing,
 * so that invalid input can be tried too.
 */

interface SchemaProps extends ValueProps {
  readonly schema: JsonObject;
}

/** An object's fields: those that its schema names, and any others that it has. */
export function SchemaFields({ schema, value, onChange }: SchemaProps) {
  const named = new Map(Object.entries(asObject(schema.properties)));
  const given = new Map(Object.entries(asObject(value)));
  const required = Array.isArray(schema.required) ? schema.required : [];
  const names = [...new Set([...named.keys(), ...given.keys()])];

  function change(name: string, next: Json | undefined) {
    const changed = [...new Map(given).set(name, next)].filter(([, each]) => each !== undefined);
    onChange(changed.length > 0 ? Object.fromEntries(changed) : undefined);
  }

  if (names.length === 0) return <p className="muted">The schema names no fields.</p>;
  return names.map((name) => (
    <Field
      key={`${named.has(name)} ${name}`}
      name={name}
      note={named.has(name) ? required.includes(name) && 'required' : 'not in the schema, but it is sent'}
      schema={asObject(named.get(name))}
      value={given.get(name)}
      onChange={(next) => change(name, next)}
      onRemove={named.has(name) ? undefined : () => change(name, undefined)}
    />
  ));
}

interface FieldProps extends SchemaProps {
  readonly name: string;
  readonly note?: string | false;
  readonly onRemove?: () => void;
}

export function Field({ name, note, schema, value, onChange, onRemove }: FieldProps) {
  const id = useId();
  const type = fieldTypeOf(schema);
  // Once it takes JSON it stays so, or the control would be replaced in the middle of typing.
  const [takesJson, setTakesJson] = useState(false);
  if (!takesJson && !canShow(type, value)) setTakesJson(true);
  const kind = takesJson ? 'json' : type.kind;
  const [fileError, setFileError] = useState<string>();
  // Controls keep half-typed text of their own. A new key resets them to the value.
  const [resets, setResets] = useState(0);

  function replace(next: Json | undefined) {
    setResets((before) => before + 1);
    setFileError(undefined);
    onChange(next);
  }

  const toggle = (label: string, special: Json) => {
    const isSet = isSame(value, special);
    return (
      <button
        type="button"
        aria-pressed={isSet}
        aria-describedby={`${id}-name`}
        onClick={() => replace(isSet ? undefined : special)}
      >
        {label}
      </button>
    );
  };
  const isGroup = kind === 'fields' || kind === 'list';
  const isString = kind === 'text' || kind === 'bytes';
  const empty = EMPTY_VALUES[kind];
  const { description } = type.schema;
  const isBlank = value === undefined || value === null;
  const control = { id, value, onChange, 'aria-describedby': description ? `${id}-about` : undefined };
  const Name = isGroup ? 'span' : 'label';

  return (
    <div
      className="field"
      role={isGroup ? 'group' : undefined}
      aria-labelledby={isGroup ? `${id}-name` : undefined}
    >
      <div className="field-heading">
        <span>
          <Name id={`${id}-name`} htmlFor={isGroup ? undefined : id}>
            <Identifier>{name}</Identifier>
          </Name>{' '}
          <span className="muted small">
            {[hintFor(type), note, isGroup && isBlank && describeBlank(value)].filter(Boolean).join(', ')}
          </span>
        </span>
        {empty !== undefined && toggle('Empty', empty)}
        {(type.isNullable || (value === null && kind !== 'json')) && toggle('Null', null)}
        {isString && (
          <FilePicker
            asBase64={kind === 'bytes'}
            describedBy={`${id}-name`}
            onRead={replace}
            onError={setFileError}
          />
        )}
        {onRemove && (
          <button type="button" title={`Remove ${name}`} onClick={onRemove}>
            <Icon name="cross" />
          </button>
        )}
      </div>
      {isGroup && (
        <div key={resets} className="nested stack">
          {kind === 'list' ? (
            <Items name={name} schema={asObject(type.schema.items)} {...{ value, onChange }} />
          ) : (
            <SchemaFields schema={type.schema} {...{ value, onChange }} />
          )}
        </div>
      )}
      {isString && <TextInput {...control} />}
      {kind === 'number' && <NumberInput key={resets} {...control} />}
      {kind === 'choice' && <ChoiceInput options={type.options} {...control} />}
      {kind === 'json' && <JsonInput key={resets} {...control} />}
      {fileError && <Notice tone="bad">{fileError}</Notice>}
      {typeof description === 'string' && (
        <p id={`${id}-about`} className="muted small" dir="auto">
          {description}
        </p>
      )}
    </div>
  );
}

function Items({ name, schema, value, onChange }: SchemaProps & { name: string }) {
  const items = Array.isArray(value) ? value : [];
  // An item cannot be left out.
  const blank = EMPTY_VALUES[fieldTypeOf(schema).kind] ?? null;
  // A removal changes every key, which resets each control to the value that has moved into its place.
  const [removals, setRemovals] = useState(0);

  function remove(index: number) {
    setRemovals(removals + 1);
    onChange(items.toSpliced(index, 1));
  }

  return (
    <>
      {items.map((item, index) => (
        <Field
          key={`${removals} ${index}`}
          name={`${name}[${index}]`}
          schema={schema}
          value={item}
          onChange={(next) => onChange(items.with(index, next === undefined ? blank : next))}
          onRemove={() => remove(index)}
        />
      ))}
      <div>
        <button type="button" onClick={() => onChange([...items, blank])}>
          Add an item
        </button>
      </div>
    </>
  );
}
