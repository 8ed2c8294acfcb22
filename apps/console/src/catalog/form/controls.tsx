import { useRef, useState, type ChangeEvent, type KeyboardEvent } from 'react';
import type { Json } from '#core';
import { count } from '../../data/format.js';
import { parseJson, tryParseJson } from '../../data/parse-json.js';
import { isSame } from './field-type.js';

/** A control for one value. Having no value leaves the field out of the input. */
export interface ValueProps {
  readonly value: Json | undefined;
  readonly onChange: (value: Json | undefined) => void;
}

export interface ControlProps extends ValueProps {
  readonly id?: string;
  readonly 'aria-describedby'?: string;
}

/** Longer text would make every keystroke in the form slow. */
const MAX_EDITED_LENGTH = 300_000;

/** What is sent for a control that shows nothing. */
export const describeBlank = (value: Json | undefined) =>
  value === undefined ? '(left out)' : value === null ? 'null' : '(empty)';

/** Enter starts a new line in a text area. */
function submitOnCtrlEnter({
  key,
  ctrlKey,
  metaKey,
  repeat,
  currentTarget,
}: KeyboardEvent<HTMLTextAreaElement>) {
  if (key === 'Enter' && (ctrlKey || metaKey) && !repeat) currentTarget.form?.requestSubmit();
}

/** Every string gets a text area, since a one-line input would drop the line breaks of what is pasted. */
export function TextInput({ value, onChange, ...attributes }: ControlProps) {
  const text = typeof value === 'string' ? value : '';
  if (text.length > MAX_EDITED_LENGTH) {
    return (
      <div className="row">
        <output {...attributes}>{count(text.length)} characters, too many to show</output>
        <button type="button" onClick={() => onChange(undefined)}>
          Clear
        </button>
      </div>
    );
  }
  return (
    <textarea
      {...attributes}
      className="growing"
      rows={1}
      dir="auto"
      // A phone would otherwise change what is typed.
      autoCapitalize="off"
      autoCorrect="off"
      spellCheck={false}
      placeholder={describeBlank(value)}
      value={text}
      onChange={({ target }) => onChange(target.value || undefined)}
      onKeyDown={submitOnCtrlEnter}
    />
  );
}

export function NumberInput({ value, onChange, ...attributes }: ControlProps) {
  function change({ target }: ChangeEvent<HTMLInputElement>) {
    // The input also takes forms that JSON does not, such as `.5` and `007`.
    const json = target.value.replace(/^(-?)0*(?=\d)/, '$1').replace(/^(-?)\./, '$10.');
    onChange(tryParseJson(json) as Json | undefined);
  }
  return (
    <input
      {...attributes}
      type="number"
      step="any"
      autoComplete="off"
      placeholder={describeBlank(value)}
      defaultValue={value === null ? '' : JSON.stringify(value)}
      onChange={change}
    />
  );
}

export function ChoiceInput({
  options,
  value,
  onChange,
  ...attributes
}: ControlProps & { options: readonly Json[] }) {
  const chosen = options.findIndex((option) => isSame(option, value));
  return (
    <select {...attributes} value={chosen} onChange={({ target }) => onChange(options[Number(target.value)])}>
      <option value={-1}>{describeBlank(value === null ? null : undefined)}</option>
      {options.map((option, index) => (
        <option key={index} value={index}>
          {typeof option === 'string' && option ? option : JSON.stringify(option)}
        </option>
      ))}
    </select>
  );
}

/** While its text is not JSON, the browser keeps the form from being sent. */
export function JsonInput({ value, onChange, ...attributes }: ControlProps & { rows?: number }) {
  function change({ target }: ChangeEvent<HTMLTextAreaElement>) {
    try {
      onChange(target.value.trim() === '' ? undefined : (parseJson(target.value) as Json));
      target.setCustomValidity('');
    } catch (error) {
      target.setCustomValidity((error as Error).message);
    }
  }
  // React would write a changed `defaultValue` over a text that has not been edited yet.
  const [text] = useState(() => JSON.stringify(value, null, 2));
  return (
    <textarea
      rows={2}
      {...attributes}
      autoCapitalize="off"
      spellCheck={false}
      placeholder={describeBlank(value)}
      defaultValue={text}
      onChange={change}
      onKeyDown={submitOnCtrlEnter}
    />
  );
}

interface FilePickerProps {
  readonly asBase64: boolean;
  readonly describedBy: string;
  readonly onRead: (content: string) => void;
  readonly onError: (message: string) => void;
}

export function FilePicker({ asBase64, describedBy, onRead, onError }: FilePickerProps) {
  const input = useRef<HTMLInputElement>(null);
  function pick({ target }: ChangeEvent<HTMLInputElement>) {
    const file = target.files?.[0];
    // So that the same file can be picked again after it was edited.
    target.value = '';
    if (!file) return;
    const problem = asBase64 ? 'cannot be read' : 'cannot be read as UTF-8 text, and this field takes text';
    (asBase64 ? readBase64(file) : readText(file)).then(onRead, () => onError(`${file.name} ${problem}.`));
  }
  return (
    <>
      <button type="button" aria-describedby={describedBy} onClick={() => input.current?.click()}>
        From a file
      </button>
      <input ref={input} type="file" hidden onChange={pick} />
    </>
  );
}

/** `File.text` would drop a byte order mark, and replace the bytes that are not UTF-8. */
async function readText(file: File): Promise<string> {
  return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(await file.arrayBuffer());
}

function readBase64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).split(';base64,').at(1) ?? '');
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}
