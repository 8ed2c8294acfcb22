import type { UpstreamSettings } from './settings.js';

/** Shorter values, such as `true` or `debug`, are not secrets, and are words that messages use. */
const SHORTEST_SECRET = 6;
const LONGEST_MESSAGE = 4000;
const RECENT_TOKENS = 3;

const ADDRESS = new RegExp(
  [
    /\b[a-z][a-z\d+.-]{0,30}:(?:\\?\/){2}[^\s"'<>)]*/,
    /\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b/,
    /(?<![\w./-])(?:localhost|[\w-]+(?:\.[a-z][\w-]*)+):\d{2,5}\b/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gi',
);

/** Takes out of an upstream's words what the configuration gave it, and where it is. */
export class Redaction {
  private readonly secrets: string[];
  private readonly hosts: string[];
  private tokens: string[] = [];

  constructor({ headers, query, env, args = [], oauth, mcp, a2a, anp, openapi, baseUrl }: UpstreamSettings) {
    const urls = [mcp, a2a, anp, openapi, baseUrl, oauth?.tokenUrl].flatMap(
      (text) => URL.parse(text ?? '') ?? [],
    );
    const flagged = args.flatMap((arg, at) => {
      const [flag = '', value = args[at + 1] ?? ''] = arg.split(/=(.*)/s);
      return /^-.*(?:key|token|secret|pass|header)/i.test(flag) ? value : [];
    });
    const values = [
      ...[headers, query, env].flatMap((given) => Object.values(given ?? {})),
      ...urls.flatMap(({ searchParams }) => [...searchParams.values()]),
      ...flagged,
      ...args.map((arg) => URL.parse(arg)?.password ?? ''),
      oauth?.clientSecret ?? '',
    ];
    // A server may repeat only the token of "Bearer <token>", or repeat it as it stood in a URL.
    this.secrets = values
      .flatMap((value) => [
        value,
        value.split(' ').at(-1) ?? '',
        new URLSearchParams({ value }).toString().slice(6),
      ])
      .filter(({ length }) => length >= SHORTEST_SECRET)
      .sort((a, b) => b.length - a.length);
    // A bare name such as "orders" is also a word.
    this.hosts = urls.flatMap(({ host, hostname }) => [host, hostname]).filter((name) => /[.:]/.test(name));
  }

  addToken(token: string): void {
    this.tokens = [token, ...this.tokens].slice(0, RECENT_TOKENS);
  }

  forLog(text: string): string {
    return [...this.tokens, ...this.secrets].reduce(
      (rest, secret) => rest.replaceAll(secret, '[secret]'),
      text,
    );
  }

  forCaller(text: string): string {
    const plain = this.forLog(text).slice(0, LONGEST_MESSAGE).replace(ADDRESS, '[address]');
    return this.hosts.reduce((rest, host) => rest.replaceAll(host, '[address]'), plain);
  }
}
