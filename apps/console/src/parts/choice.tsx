import { useId, type ReactNode } from 'react';

interface Props<Value> {
  label: string;
  options: readonly (readonly [Value, ReactNode])[];
  value: Value;
  onChange: (value: Value) => void;
}

/** Radio buttons, drawn as one control. */
export function Choice<Value extends string>({ label, options, value, onChange }: Props<Value>) {
  const group = useId();
  return (
    <div className="choice" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={group} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}
