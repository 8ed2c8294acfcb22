import type { Json } from '#core';
import type { Control, Shape } from './shape.js';

const textOf = (value: Json | undefined) =>
  value === undefined ? '' : typeof value === 'string' ? value : JSON.stringify(value);

export function ScalarInput({ shape, value, onChange, ...naming }: Control & { shape: Shape; id: string }) {
  if (shape.kind === 'choice') {
    const { options } = shape;
    const chosen = options.findIndex((option) => JSON.stringify(option) === JSON.stringify(value));
    return (
      <select {...naming} value={chosen} onChange={({ target }) => onChange(options[Number(target.value)])}>
        <option value={-1}>(left out)</option>
        {options.map((option, index) => (
          <option key={index} value={index}>
            {textOf(option)}
          </option>
        ))}
      </select>
    );
  }
  const isNumber = shape.kind === 'number';
  return (
    <input
      {...naming}
      {...(isNumber && { type: 'number', step: 'any' })}
      autoComplete="off"
      defaultValue={textOf(value)}
      onChange={({ target }) =>
        onChange(target.value === '' ? undefined : isNumber ? target.valueAsNumber : target.value)
      }
    />
  );
}
