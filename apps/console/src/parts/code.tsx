import { useMemo, useRef, useState, type ReactNode } from 'react';
import { count, reveal } from '../data/format.js';
import { Icon } from './icon.js';

/** Past this many characters, drawing takes long enough to be asked for. */
const AT_FIRST = 20_000;

const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/;

function coloured(json: string): ReactNode[] {
  return json.split(TOKEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const kind = piece.endsWith(':') ? 'key' : piece.startsWith('"') ? 'string' : 'literal';
    return (
      <span key={index} className={kind}>
        {piece}
      </span>
    );
  });
}

interface Props {
  label: string;
  /** Shows all of it at once, however long. */
  whole?: boolean;
}

export function Code({ label, whole, text, isJson }: Props & { text: string; isJson?: boolean }) {
  const [isWhole, setWhole] = useState(whole);
  const [copied, setCopied] = useState<string>();
  const block = useRef<HTMLPreElement>(null);
  const shown = useMemo(() => reveal(text), [text]);
  const isLong = shown.length > AT_FIRST;
  const isCut = isLong && !isWhole;

  function copy() {
    // A page served without TLS has no clipboard, so there the text is selected for the person to copy.
    if (isSecureContext) void navigator.clipboard.writeText(shown).then(() => setCopied(shown));
    else if (block.current) getSelection()?.selectAllChildren(block.current);
  }

  return (
    <figure className="code" aria-label={label}>
      <pre ref={block} tabIndex={0}>
        {isCut ? shown.slice(0, AT_FIRST) : isJson && !isLong ? coloured(shown) : shown}
      </pre>
      <button
        type="button"
        className="quiet"
        title={`Copy: ${label}`}
        onClick={copy}
        onBlur={() => setCopied(undefined)}
      >
        <Icon name={copied === shown ? 'check' : 'copy'} />
      </button>
      {isCut && (
        <button type="button" onClick={() => setWhole(true)}>
          Show the other {count(shown.length - AT_FIRST)} characters
        </button>
      )}
    </figure>
  );
}

export function JsonCode({ value, ...rest }: Props & { value: unknown }) {
  return <Code {...rest} text={JSON.stringify(value ?? null, null, 2)} isJson />;
}
