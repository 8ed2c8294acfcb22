import { useMemo, useRef, useState, type ReactNode } from 'react';
import { count, escapeInvisible } from '../data/format.js';
import { Icon } from './icon.js';

/** Longer text is slow to render, so the rest is shown only on request. */
const MAX_INITIAL_CHARS = 20_000;

const TOKEN = /("(?:[^"\\]|\\.)*":?|-?\d[\d.e+-]*|true|false|null)/;

const QUOTED = /("[^"\\]*(?:\\.[^"\\]*)*")/;
/** The blocks of Unicode whose letters are written from right to left. */
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/** Lets a string in Hebrew or Arabic read from right to left, without changing places with the values beside it. */
function isolateStrings(text: string): ReactNode {
  if (!RIGHT_TO_LEFT.test(text)) return text;
  return text.split(QUOTED).map((piece, index) => (index % 2 === 0 ? piece : <bdi key={index}>{piece}</bdi>));
}

function highlight(json: string): ReactNode[] {
  return json.split(TOKEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const kind = piece.endsWith(':') ? 'key' : piece.startsWith('"') ? 'string' : 'literal';
    return (
      <span key={index} className={kind}>
        {isolateStrings(piece)}
      </span>
    );
  });
}

interface Props {
  label: string;
  /** Shows all of it at once, however long. */
  expanded?: boolean;
}

export function Code({ label, expanded, text, isJson }: Props & { text: string; isJson?: boolean }) {
  const [isExpanded, setExpanded] = useState(expanded);
  const [copied, setCopied] = useState<string>();
  const block = useRef<HTMLPreElement>(null);
  const shown = useMemo(() => escapeInvisible(text), [text]);
  const isLong = shown.length > MAX_INITIAL_CHARS;
  const isTruncated = isLong && !isExpanded;

  function copy() {
    // A page served without TLS has no clipboard, so there the text is selected for the person to copy.
    if (isSecureContext) void navigator.clipboard.writeText(shown).then(() => setCopied(shown));
    else if (block.current) getSelection()?.selectAllChildren(block.current);
  }

  return (
    <figure className="code" aria-label={label}>
      <pre ref={block} tabIndex={0}>
        {isJson && !isLong
          ? highlight(shown)
          : isolateStrings(isTruncated ? shown.slice(0, MAX_INITIAL_CHARS) : shown)}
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
      {isTruncated && (
        <button type="button" onClick={() => setExpanded(true)}>
          Show the other {count(shown.length - MAX_INITIAL_CHARS)} characters
        </button>
      )}
    </figure>
  );
}

export function JsonCode({ value, ...rest }: Props & { value: unknown }) {
  return <Code {...rest} text={JSON.stringify(value ?? null, null, 2)} isJson />;
}
