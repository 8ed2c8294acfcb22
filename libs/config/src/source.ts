import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type Document,
  type YAMLError,
} from 'yaml';
import { didYouMean, messageOf, quote, SetupError, valueAt } from '#core';

/** The keys and indexes that lead to a setting. */
export type Path = readonly PropertyKey[];

/** A configuration before it is checked. */
export interface Source {
  readonly data: unknown;
  /** What relative paths are relative to. */
  readonly folder: string;
  /** Where a setting is, as `file:line`. */
  locate(path: Path): string;
  /** A number as it was written, such as `1.10` or `007`. */
  writtenAt?(path: Path): string | undefined;
}

/**
 * A key with no value, as when its entries are commented out, is treated as absent. These keys are an error instead,
 * because without them a rule allows more, which nobody should get by accident.
 */
const RESTRICTING_KEYS = new Set<unknown>([
  'via',
  'when',
  'approvers',
  'rateLimit',
  'per',
  'tenant',
  'tenants',
]);

const STAR_HINT = ' Put quotes around a pattern that starts with *, as in ["*"].';

/** Causes of a syntax error that the parser's own message does not name. */
const SYNTAX_HINTS = [
  [/[\u00a0\u3000]/, ' The line has a no-break or full-width space. Type a plain one.'],
  [/^[\s-]*\w+\uff1a/, ' The line has a full-width colon. Type ": " in its place.'],
  [/[[{,:] *\$\{/, ' Put quotes around "${…}".'],
  [/[[,:-] *\*/, STAR_HINT],
] as const;

export function objectSource(data: object, folder = process.cwd()): Source {
  return { data, folder, locate: () => 'configuration' };
}

/**
 * Reads a YAML file, with `${NAME}` replaced from the environment.
 * @param onUnset Gives the value of a setting whose variable is not set. By default that is an error.
 */
export function fileSource(
  file: string,
  env = process.env,
  onUnset?: (error: SetupError) => unknown,
): Source {
  const path = resolve(file);
  const name = relative('.', path).startsWith('..') ? path : relative('.', path);
  const lines = new LineCounter();
  const at = (offset = 0) => `${name}:${lines.linePos(offset).line}`;

  const text = readText(path, name);
  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, merge: true });
  const [error] = document.errors;
  if (error) throw new SetupError(`${at(error.pos[0])}: ${describeSyntaxError(error, text)}`);

  // Replacing inside parsed values keeps whatever a variable holds from being read as YAML.
  visit(document, {
    Scalar(key, node) {
      if (key === 'key' || typeof node.value !== 'string' || !node.value.includes('${')) return;
      try {
        node.value = substitute(node.value, env, at(node.range?.[0]));
      } catch (error) {
        if (!onUnset) throw error;
        node.value = onUnset(error as SetupError);
      }
    },
  });
  try {
    const data: unknown = document.toJS({
      reviver: (key, value) => value ?? (RESTRICTING_KEYS.has(key) ? null : undefined),
    });
    const settingLines = new SettingLines(document, lines);
    const written = withNumbersAsWritten(document);
    return {
      data: data ?? {},
      folder: dirname(path),
      locate: (setting) => `${name}:${settingLines.lineOf(setting)}`,
      writtenAt: (setting) => valueAt(written, setting) as string | undefined,
    };
  } catch (cause) {
    const problem = messageOf(cause);
    throw new SetupError(`${name}: ${problem}.${problem.startsWith('Unresolved alias') ? STAR_HINT : ''}`, {
      cause,
    });
  }
}

/**
 * The document's data with each number as its text. Unlike the document's nodes, this has aliases and merges resolved.
 * It changes the document, since copying a large one takes half as long as parsing it.
 */
function withNumbersAsWritten(document: Document): unknown {
  visit(document, {
    Scalar(key, node) {
      if (key !== 'key' && typeof node.value === 'number') node.value = node.source;
    },
  });
  return document.toJS();
}

function describeSyntaxError({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const before = text.slice(0, offset);
  const [rest = ''] = text.slice(offset).split('\n', 1);
  const key = code === 'DUPLICATE_KEY' && /^["']?(.+?)["']? *:(?: |$)/.exec(rest)?.[1];
  if (key) return `the key ${quote(key)} is given twice. Merge the two, or remove one.`;
  if (code === 'TAB_AS_INDENT') return `${message}. Use spaces.`;
  const line = before.slice(before.lastIndexOf('\n') + 1) + rest;
  const [, hint = ''] = SYNTAX_HINTS.find(([pattern]) => pattern.test(line)) ?? [];
  return `${message}.${hint}`;
}

/** A lone CR ends a line too. The parsers overlook that, and would take a whole file for its first comment. */
export function readText(path: string, name = path): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (cause) {
    const problems: Record<string, string | undefined> = {
      ENOENT: 'there is no such file. Name the configuration with --config, or write one with "tercet init"',
      ERR_ENCODING_INVALID_ENCODED_DATA: 'the file is not UTF-8. Save it as UTF-8',
    };
    throw new SetupError(
      `${name}: ${problems[(cause as NodeJS.ErrnoException).code ?? ''] ?? messageOf(cause)}.`,
      { cause },
    );
  }
}

/** `${NAME}`, `${NAME:-default}`, and `$${` for a literal `${`. */
function substitute(text: string, env: NodeJS.ProcessEnv, location: string): string {
  return text.replace(
    /\$(\$?)\{([^}]*?)(?::-([^}]*))?\}/g,
    (whole, escaped: string, name: string, fallback?: string) => {
      if (escaped) return whole.slice(1);
      const value = Object.hasOwn(env, name) ? env[name] : undefined;
      const chosen = value === '' ? (fallback ?? value) : (value ?? fallback);
      if (chosen !== undefined) return chosen;
      throw new SetupError(
        `${location}: the environment variable ${name} is not set.${didYouMean(name, Object.keys(env))}`,
      );
    },
  );
}

const keyOf = (path: Path) => path.map(String).join('\0');

/** The line of each setting in a file. The parsed document, which is many times as large, need not be kept. */
class SettingLines {
  private readonly lines = new Map<string, number>();

  constructor({ contents }: Document, counter: LineCounter) {
    const record = (path: Path, node: unknown, value: unknown, outerLine?: number) => {
      const { line } = counter.linePos((isNode(node) ? node.range?.[0] : undefined) ?? 0);
      if (line !== outerLine) this.lines.set(keyOf(path), line);
      if (isSeq(value)) value.items.forEach((item, index) => record([...path, index], item, item, line));
      if (!isMap(value)) return;
      for (const pair of value.items)
        if (isScalar(pair.key)) record([...path, String(pair.key.value)], pair.key, pair.value, line);
    };
    record([], contents, contents);
  }

  /** A setting that is absent, or on its parent's line, gets its parent's line number. */
  lineOf(path: Path): number {
    return this.lines.get(keyOf(path)) ?? this.lineOf(path.slice(0, -1));
  }
}
