import type { ChangeEvent } from 'react';
import type { Json } from '#core';
import type { Control } from './shape.js';

/** While its text is not JSON, the browser keeps the form from being sent. */
export function JsonInput({ value, onChange, ...rest }: Control & { rows: number }) {
  function change({ target }: ChangeEvent<HTMLTextAreaElement>) {
    try {
      onChange(target.value.trim() === '' ? undefined : (JSON.parse(target.value) as Json));
      target.setCustomValidity('');
    } catch (error) {
      target.setCustomValidity((error as Error).message);
    }
  }
  return (
    <textarea {...rest} spellCheck={false} defaultValue={JSON.stringify(value, null, 2)} onChange={change} />
  );
}
