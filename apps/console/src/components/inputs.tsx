import { useEffect, useId, useRef, useState, type ReactNode } from 'react';
import { updateQuery, type Query } from '../data/route.js';
import { Icon, type IconName } from './icon.js';

interface FilterInputProps {
  label: string;
  /** Its query parameter in the URL, so that a filtered page can be reloaded and shared. */
  name: string;
  query: Query;
  icon?: IconName;
  placeholder?: string;
  suggestions?: readonly string[];
}

const DEBOUNCE_MS = 250;

export function FilterInput({
  label,
  name,
  query,
  icon,
  placeholder = label,
  suggestions,
}: FilterInputProps) {
  const applied = query[name] ?? '';
  const [text, setText] = useState(applied);
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number>(undefined);

  useEffect(() => {
    if (document.activeElement !== input.current) setText(applied);
  }, [applied]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function apply(value: string) {
    clearTimeout(timer.current);
    updateQuery({ [name]: value.trim() });
  }

  function change(value: string) {
    setText(value);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => apply(value), DEBOUNCE_MS);
  }

  return (
    <label className="filter">
      <Icon name={icon ?? 'search'} />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={placeholder}
        list={suggestions && `${name}-suggestions`}
        autoCapitalize="off"
        spellCheck={false}
        value={text}
        onChange={({ target }) => change(target.value)}
        onKeyDown={({ key }) => key === 'Enter' && apply(text)}
      />
      {suggestions && (
        <datalist id={`${name}-suggestions`}>
          {suggestions.map((value) => (
            <option key={value} value={value} />
          ))}
        </datalist>
      )}
    </label>
  );
}

interface SegmentedControlProps<Value> {
  label: string;
  options: readonly (readonly [Value, ReactNode])[];
  value: Value;
  onChange: (value: Value) => void;
}

/** Radio buttons, drawn as one control. */
export function SegmentedControl<Value extends string>({
  label,
  options,
  value,
  onChange,
}: SegmentedControlProps<Value>) {
  const group = useId();
  return (
    <div className="segmented" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label key={option}>
          <input type="radio" name={group} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}
