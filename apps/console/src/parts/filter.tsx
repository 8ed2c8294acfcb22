import { useEffect, useRef, useState } from 'react';
import { refine, type Query } from '../data/route.js';
import { Icon, type IconName } from './icon.js';

interface Props {
  label: string;
  /** Its parameter in the address, so that a filtered page can be reloaded and shared. */
  name: string;
  query: Query;
  icon?: IconName;
  placeholder?: string;
  suggestions?: readonly string[];
}

const TYPING_PAUSE = 250;

export function Filter({ label, name, query, icon, placeholder = label, suggestions }: Props) {
  const applied = query[name] ?? '';
  const [text, setText] = useState(applied);
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number>(undefined);

  useEffect(() => {
    if (document.activeElement !== input.current) setText(applied);
  }, [applied]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function type(value: string) {
    setText(value);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => refine({ [name]: value.trim() }), TYPING_PAUSE);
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
        onChange={({ target }) => type(target.value)}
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
