import { z } from 'zod';
import { duration, isObject, MAX_TIMER_MS, type JsonSchema } from '#core';

const MCP_KEYS = ['trustAnnotations', 'isolation', 'sessions'];

/** The key that says what kind an upstream is, and the keys that go with it. kinds/index.ts has the code for each. */
const KINDS = {
  command: ['args', 'env', 'cwd', ...MCP_KEYS],
  mcp: ['headers', 'query', 'oauth', 'identity', 'forwardCaller', ...MCP_KEYS],
  mcpServers: MCP_KEYS,
  a2a: ['headers', 'query', 'oauth', 'identity', 'forwardCaller', 'baseUrl'],
  anp: ['headers', 'forwardCaller', 'baseUrl'],
  openapi: ['headers', 'query', 'oauth', 'identity', 'baseUrl'],
} satisfies Record<string, string[]>;

export type KindKey = keyof typeof KINDS;
export const KIND_KEYS = Object.keys(KINDS) as KindKey[];

const scalar = z
  .union([z.string(), z.number(), z.boolean()], { error: 'expected text, a number, true or false' })
  .transform(String);
const texts = z.record(z.string(), scalar);

const url = z
  .url({ protocol: /^https?$/, error: 'expected an http or https URL' })
  .refine((text) => !URL.parse(text)?.username, { error: 'expected no user in the URL: use "headers"' });

const headers = z
  .record(
    z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
    scalar.refine((value) => /^[\t -~]*$/.test(value), { error: 'expected one line of ASCII text' }),
  )
  .transform((given) =>
    Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value])),
  );

/** These may be set for a whole upstream or for one tool. */
const callSettings = {
  effect: z.enum(['read', 'idempotent', 'write']).optional().describe('Decides what may run twice.'),
  slow: z.boolean().optional().describe('Queues every call and answers with a task.'),
  timeout: duration
    .pipe(
      z
        .number()
        .positive()
        .max(MAX_TIMER_MS - 1000, { error: 'expected at most 24d' }),
    )
    .optional()
    .describe('For a whole call.'),
};

const tool = z.strictObject({
  ...callSettings,
  description: z.string().min(1).optional().describe("In place of the upstream's own."),
  input: z
    .custom<JsonSchema>(isObject, { error: 'expected a JSON Schema' })
    .optional()
    .describe("A JSON Schema, in place of the upstream's own."),
});

const oauthFields = z.strictObject({
  grant: z
    .enum(['client-credentials', 'token-exchange', 'authorization-code'])
    .default('client-credentials')
    .describe("The first gets the gateway's own token. The others get one for each caller."),
  authorizationUrl: url
    .optional()
    .describe('With tokenUrl, for an upstream whose metadata does not name them.'),
  listAs: z
    .strictObject({ caller: z.string().min(1), tenant: scalar.optional() })
    .optional()
    .describe(
      'Whose connected account lists the tools for everyone, if the upstream lists them only to an account.',
    ),
  tokenUrl: url.optional(),
  clientId: scalar.optional(),
  clientSecret: z.string().min(1).optional(),
  scope: z.string().optional(),
  audience: z.string().optional(),
  resource: z.string().optional(),
  sendIn: z
    .enum(['header', 'body'])
    .optional()
    .describe(
      "Where the id and the secret go. The default is header, unless the issuer's metadata rules that out.",
    ),
});

const oauth = oauthFields.superRefine((given, context) => {
  const report = (key: string, message: string) => context.addIssue({ code: 'custom', path: [key], message });
  const isCodeGrant = given.grant === 'authorization-code';
  // With that grant, what is left out is found through the upstream's metadata, and by registering.
  const hasEndpoints = given.authorizationUrl ?? given.tokenUrl;
  const required: readonly (keyof typeof given)[] = isCodeGrant
    ? hasEndpoints
      ? ['authorizationUrl', 'tokenUrl', 'clientId']
      : given.clientSecret
        ? ['clientId']
        : []
    : ['tokenUrl', 'clientId', 'clientSecret'];
  for (const key of required) if (given[key] === undefined) report(key, 'is missing');
  for (const key of ['authorizationUrl', 'listAs'] as const)
    if (!isCodeGrant && given[key]) report(key, 'goes only with "grant: authorization-code"');
});

const sessions = z.strictObject({
  max: z
    .int()
    .positive()
    .optional()
    .describe('The default is 10,000, or 32 child processes in each process.'),
  idle: duration
    .pipe(z.number().min(100))
    .optional()
    .describe('The default is 30m, or 15m for a child process.'),
});

const fields = z.strictObject({
  command: z.string().min(1).optional().describe('An MCP server to run on stdio.'),
  args: z.array(scalar).optional(),
  env: texts.optional().describe('All that the command gets, besides PATH, HOME and the like.'),
  cwd: z.string().optional().describe("The default is this file's folder."),
  mcp: url.optional().describe('An MCP server, on Streamable HTTP or SSE.'),
  mcpServers: z.string().min(1).optional().describe("A desktop client's JSON file of MCP servers."),
  a2a: url.optional().describe('An A2A agent, or its card.'),
  anp: url.optional().describe("An ANP agent's description."),
  openapi: z.string().min(1).optional().describe('The file or URL of an OpenAPI or Swagger document.'),
  baseUrl: url.optional().describe('Where calls go, in place of what the document says.'),
  headers: headers.optional().describe('Sent with every request.'),
  query: texts.optional().describe('Added to every URL.'),
  oauth: oauth.optional().describe('How to get a bearer token.'),
  identity: z.literal('assertion').optional().describe('Sends a short-lived JWT that names the caller.'),
  forwardCaller: z.boolean().optional().describe('Tells another gateway on whose behalf each call is made.'),
  trustAnnotations: z.boolean().optional().describe("Takes each tool's effect from the server's own hints."),
  isolation: z
    .enum(['caller', 'shared'])
    .optional()
    .describe('Whether each caller has a session or child process of their own, which is the default.'),
  sessions: sessions
    .optional()
    .describe("How many callers' sessions may be open, and when an unused one ends."),
  ...callSettings,
  tools: z.record(z.string(), tool).optional().describe('Settings for single tools, by name.'),
});

export const upstream = fields.superRefine((given, context) => {
  const present = Object.entries(given).flatMap(([key, value]) =>
    (value as unknown) === undefined ? [] : key,
  );
  const [kind, another] = Object.entries(KINDS).filter(([key]) => present.includes(key));
  if (!kind || another) {
    context.addIssue({
      code: 'custom',
      message: `expected exactly one of ${KIND_KEYS.join(', ')}`,
    });
    return;
  }
  const foreign = Object.values(KINDS)
    .flat()
    .filter((key) => present.includes(key) && !kind[1].includes(key));
  for (const key of new Set(foreign))
    context.addIssue({ code: 'custom', path: [key], message: `does not go with "${kind[0]}"` });
  for (const [key, message] of conflictsIn(given)) context.addIssue({ code: 'custom', path: [key], message });
});

function* conflictsIn(given: UpstreamSettings): Iterable<[key: string, message: string]> {
  const isShared = given.isolation === 'shared';
  if (isShared && given.sessions) yield ['sessions', 'does not go with "isolation: shared"'];
  if (given.identity && (given.oauth ?? given.headers?.authorization))
    yield ['identity', 'is sent as "Authorization", so it does not go with "oauth" or with that header'];
  if (given.forwardCaller && hasCallerTokens(given))
    yield ['forwardCaller', 'is needless where each caller has a token of their own'];
  if (given.oauth?.listAs && given.headers?.authorization)
    yield [
      'oauth',
      'has "listAs", which does not go with an "Authorization" header: that would be used to list',
    ];
  if (!actsAsCaller(given)) return;
  if (isShared) yield ['isolation', 'cannot be "shared" where each caller has a token of their own'];
  if (given.openapi && !given.baseUrl) yield ['baseUrl', "is missing: it says where callers' tokens may go"];
}

/** Whether each request names its caller, in its bearer token or in a statement beside it. */
export function actsAsCaller(settings: UpstreamSettings): boolean {
  return settings.forwardCaller === true || hasCallerTokens(settings);
}

export function hasCallerTokens({ identity, oauth }: UpstreamSettings): boolean {
  return identity !== undefined || (oauth !== undefined && oauth.grant !== 'client-credentials');
}

/** Where its calls go, if the settings say. */
export function urlOf({ baseUrl, mcp, a2a, anp }: UpstreamSettings): string | undefined {
  return baseUrl ?? mcp ?? a2a ?? anp;
}

/** The `upstreams` section. docs/reference/upstreams.md describes it. */
export const upstreamSettings = z
  .record(z.string(), upstream)
  .superRefine((all, context) => {
    for (const name of Object.keys(all)) {
      const outer = Object.keys(all).find((other) => name.startsWith(`${other}_`));
      const message = /^[\w-]{1,32}$/.test(name)
        ? outer && `its tools could have the names of those of "${outer}". Use "-" in place of "_"`
        : 'expected a name of 1 to 32 letters, digits, "_" or "-"';
      if (message) context.addIssue({ code: 'custom', path: [name], message });
    }
  })
  .default({})
  .describe('MCP servers, agents and REST APIs, whose tools appear as <upstream>_<tool>.');

export type UpstreamSettings = z.output<typeof fields>;
export type ToolSettings = z.output<typeof tool>;
export type OAuthSettings = z.output<typeof oauth>;
