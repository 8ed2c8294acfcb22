import { SetupError } from '../errors.js';

const EXPRESSION = /\{(\+?)(\w+)(\*?)\}/g;
/** A template may end in `{/name}` or `{/name*}`, and then in `{?one,other}`. A URI need not have those parts. */
const OPTIONAL_END = /(?:\{\/(\w+)(\*?)\})?(?:\{\?(\w+(?:,\w+)*)\})?$/;
const MAX_URI_LENGTH = 2048;

const escape = (text: string) => text.replace(/[^\w]/g, '\\$&');
const encode = (value: string, spans: boolean) =>
  (spans ? value.split('/') : [value]).map(encodeURIComponent).join('/');

/**
 * The part of RFC 6570 that can be matched in reverse: `{name}` is one segment, and `{+name}` may span several. So may
 * `{name*}`, as FastMCP writes it.
 */
export class UriTemplate {
  readonly variables: readonly string[];
  /** The variables that every URI has. */
  readonly required: readonly string[];
  /** The text before its optional parts. */
  private readonly start: string;
  private readonly last?: { readonly name: string; readonly spans: boolean };
  private readonly query: readonly string[];
  private readonly pattern: RegExp;

  /** @throws SetupError */
  constructor(readonly text: string) {
    const [end = '', last, star, query] = OPTIONAL_END.exec(text) ?? [];
    this.start = text.slice(0, text.length - end.length);
    this.last = last ? { name: last, spans: star === '*' } : undefined;
    this.query = query?.split(',') ?? [];
    const expressions = [...this.start.matchAll(EXPRESSION)];
    const spans = expressions.map(([, plus, , star]) => plus === '+' || star === '*');
    const [head = '', ...literals] = this.start.split(/\{\+?\w+\*?\}/);
    this.required = expressions.map(([, , name = '']) => name);
    this.variables = [...this.required, ...(last ? [last] : []), ...this.query];

    const refuse = (problem: string) => new SetupError(`The URI ${JSON.stringify(text)} ${problem}.`);
    if (!/^[a-z][a-z\d+.-]*:/i.test(head)) throw refuse('must start with a scheme, as in orders://{id}');
    if (/[{}]/.test(head + literals.join('')))
      throw refuse('may have only {name} and {+name} in braces, and at its end {/name*} and {?name}');
    if (literals.slice(0, -1).includes('')) throw refuse('needs some text between its variables');
    if (new Set(this.variables).size < this.variables.length) throw refuse('repeats a variable');
    if ([...spans, star].filter(Boolean).length > 1) throw refuse('may have only one {+name}');

    // Each variable but the last stops where the text after it starts, so no URI makes the match backtrack for long.
    const any = query ? '[^?]' : '[^]';
    const groups = literals.map((literal, index) => {
      const stop = index < literals.length - 1 ? escape(literal.charAt(0)) : '';
      return `(${spans[index] ? any : `[^/?#${stop}]`}+)${escape(literal)}`;
    });
    if (last) groups.push(`(?:/(${star ? any : '[^/?#]'}+))?`);
    if (query) groups.push('(?:\\?(?<query>[^#]*))?');
    this.pattern = new RegExp(`^${escape(head)}${groups.join('')}$`);
  }

  /** The URI that has these variables. One that is not given is empty, or left out if it is optional. */
  expand(variables: Readonly<Record<string, string>>): string {
    const given = new Map(Object.entries(variables));
    const start = this.start.replace(EXPRESSION, (_expression, plus: string, name: string, star: string) =>
      encode(given.get(name) ?? '', plus === '+' || star === '*'),
    );
    const last = this.last && encode(given.get(this.last.name) ?? '', this.last.spans);
    const query = this.query
      .filter((name) => given.has(name))
      .map((name) => `${name}=${encodeURIComponent(given.get(name) ?? '')}`);
    return `${start}${last ? `/${last}` : ''}${query.length > 0 ? '?' : ''}${query.join('&')}`;
  }

  /** The decoded variables, if the URI is one of this template's. */
  match(uri: string): Record<string, string> | undefined {
    const found = uri.length <= MAX_URI_LENGTH && this.pattern.exec(uri);
    if (!found) return undefined;
    const query = [...new URLSearchParams(found.groups?.query)];
    // A value that has no variable, or shares one, would be lost.
    if (this.query.filter((name) => query.some(([key]) => key === name)).length < query.length)
      return undefined;
    try {
      const path = this.variables.slice(0, this.variables.length - this.query.length).flatMap((name, at) => {
        const value = found[at + 1];
        return value === undefined ? [] : [[name, decodeURIComponent(value)] as const];
      });
      return Object.fromEntries([...path, ...query]);
    } catch {
      return undefined;
    }
  }
}
