import { SetupError } from '../errors.js';

const EXPRESSION = /\{(\+?)(\w+)\}/g;
const MAX_URI_LENGTH = 2048;

const escape = (text: string) => text.replace(/[^\w]/g, '\\$&');

/** The part of RFC 6570 that can be matched in reverse: `{name}` is one segment, and `{+name}` may span several. */
export class UriTemplate {
  readonly variables: readonly string[];
  private readonly pattern: RegExp;

  /** @throws SetupError */
  constructor(readonly text: string) {
    const expressions = [...text.matchAll(EXPRESSION)];
    const [head = '', ...literals] = text.split(/\{\+?\w+\}/);
    this.variables = expressions.map(([, , name = '']) => name);

    const refuse = (problem: string) => new SetupError(`The URI ${JSON.stringify(text)} ${problem}.`);
    if (!/^[a-z][a-z\d+.-]*:/i.test(head)) throw refuse('must start with a scheme, as in orders://{id}');
    if (/[{}]/.test(head + literals.join(''))) throw refuse('may have only {name} and {+name} in braces');
    if (literals.slice(0, -1).includes('')) throw refuse('needs some text between its variables');
    if (new Set(this.variables).size < expressions.length) throw refuse('repeats a variable');
    if (expressions.filter(([, plus]) => plus).length > 1) throw refuse('may have only one {+name}');

    // Each variable but the last stops where the text after it starts, so no URI makes the match backtrack for long.
    const groups = literals.map((literal, index) => {
      const stop = index < literals.length - 1 ? escape(literal.charAt(0)) : '';
      return `(${expressions[index]?.[1] ? '[^]' : `[^/?#${stop}]`}+)${escape(literal)}`;
    });
    this.pattern = new RegExp(`^${escape(head)}${groups.join('')}$`);
  }

  /** The URI that has these variables. One that is not given is empty. */
  expand(variables: Readonly<Record<string, string>>): string {
    return this.text.replace(EXPRESSION, (_expression, allowsSlashes: string, name: string) => {
      const value = variables[name] ?? '';
      return (allowsSlashes ? value.split('/') : [value]).map(encodeURIComponent).join('/');
    });
  }

  /** The decoded variables, if the URI is one of this template's. */
  match(uri: string): Record<string, string> | undefined {
    const values = uri.length <= MAX_URI_LENGTH ? this.pattern.exec(uri)?.slice(1) : undefined;
    try {
      return (
        values &&
        Object.fromEntries(this.variables.map((name, at) => [name, decodeURIComponent(values[at] ?? '')]))
      );
    } catch {
      return undefined;
    }
  }
}
