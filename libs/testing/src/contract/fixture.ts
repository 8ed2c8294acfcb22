import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import type { GatewayClient } from '#clients';
import {
  Content,
  defineTool,
  messageOf,
  ToolError,
  type ErrorCode,
  type Handler,
  type JsonObject,
  type ToolOptions,
} from '#core';

/** What a check has to work with. Alice and Bob may use the same tools, except for `bobs_only`. */
export interface CheckContext extends Pick<Fixture, 'ran' | 'gate' | 'callbackUrl'> {
  readonly alice: GatewayClient;
  readonly bob: GatewayClient;
  /** Two callers with one id, `key:carol`, each of the tenant that it is named for. */
  readonly acme: GatewayClient;
  readonly globex: GatewayClient;
  /** A client that sends these headers as its credentials. */
  readonly withHeaders: (headers: Record<string, string>) => GatewayClient;
}

/** Each resolves, or throws with what the shell got wrong. */
export type Checks = Readonly<Record<string, (context: CheckContext) => Promise<void>>>;

type Fixture = ReturnType<typeof createFixture>;

export const SECRET = 'the password is swordfish';

const TEXT = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };

function deferred<Value = void>() {
  let resolve: (value: Value) => void = () => undefined;
  const promise = new Promise<Value>((settle) => (resolve = settle));
  return { resolve, promise };
}

/** The tools, the keys and the whitelist of one check. */
export function createFixture(shell: string) {
  const ran: string[] = [];
  /** The slow tools report here that they have started or been aborted, and wait until a check opens it. */
  const gate = { reached: deferred(), opened: deferred(), aborted: deferred() };
  const callbackUrl = deferred<string>();
  const tool = (name: string, options: Partial<ToolOptions>, handler: Handler<JsonObject> = () => ({})) =>
    defineTool({ name, description: 'For the contract.', effect: 'read', ...options }, (input, ctx) => {
      ran.push(name);
      return handler(input as JsonObject, ctx);
    });
  const gated: Handler<JsonObject> = async ({ text }, ctx) => {
    void once(ctx.signal, 'abort').then(() => gate.aborted.resolve());
    gate.reached.resolve();
    await Promise.race([gate.opened.promise, gate.aborted.promise]);
    if (text === 'fail') throw new ToolError('It went wrong late.');
    return { text };
  };

  const shared = [
    tool('echo', { input: TEXT }, ({ text }, { caller }) => ({ text, caller: caller.id })),
    tool('refuse', {}, () => Promise.reject(new ToolError('No such order.'))),
    tool('crash', {}, () => Promise.reject(new Error(SECRET))),
    tool('slow', { input: TEXT, slow: true }, gated),
    tool('lingering', { input: TEXT }, gated),
    tool('ask', {}, (_input, ctx) => ctx.ask('colour', { message: 'Which colour?', schema: TEXT })),
    tool('whoami', {}, (_input, { caller }) => ({ tenant: caller.tenant, claims: caller.claims })),
    tool('signaled', { slow: true }, (_input, ctx) => {
      callbackUrl.resolve(ctx.callbackUrl('paid', { schema: TEXT }));
      return ctx.waitFor('paid', { schema: TEXT });
    }),
    tool('download', { input: TEXT }, ({ text }) =>
      Content.file(Readable.from([text]), { name: 'text.txt', mediaType: 'text/plain' }),
    ),
  ];
  const others = [
    ...['limited', 'held', 'bobs_only', 'acmes_only', 'elsewhere', 'unexposed'].map((name) => tool(name, {})),
    tool('regional', { input: TEXT }),
  ];
  const to = ['group:callers'];
  const expose = [
    { tools: shared.map(({ options }) => options.name), to },
    { tools: ['limited'], to, rateLimit: '1/d' },
    { tools: ['held'], to, approvers: ['group:approvers'] },
    { tools: ['bobs_only'], to: ['key:bob'] },
    { tools: ['elsewhere'], to, via: [shell === 'mcp' ? 'anp' : 'mcp'] },
    { tools: ['acmes_only'], to: ['key:carol'], when: 'caller.tenant == "acme"' },
    {
      tools: ['regional'],
      to: ['key:carol'],
      when: 'input.text == caller.claims.region',
      message: 'Only your own region.',
    },
  ];
  const apiKeys = [
    { id: 'alice', key: 'alice' },
    { id: 'bob', key: 'bob' },
    { id: 'carol', key: 'acme', tenant: 'acme', claims: { region: 'eu' } },
    { id: 'carol', key: 'globex', tenant: 'globex', claims: { region: 'us' } },
  ].map((key) => ({ ...key, groups: ['callers'] }));
  return { modules: [...shared, ...others], apiKeys, expose, ran, gate, callbackUrl: callbackUrl.promise };
}

/** The message with which something was refused. A client that reports codes must report this one. */
export async function rejectionMessage(attempt: Promise<unknown>, code: ErrorCode): Promise<string> {
  let answer: unknown;
  try {
    answer = await attempt;
  } catch (error) {
    const given = (error as { code?: unknown } | null)?.code;
    if (typeof given === 'string')
      assert.equal(given, code, `Expected ${code}, and got ${given}: ${messageOf(error)}`);
    return messageOf(error);
  }
  assert.fail(`Expected the client to reject with ${code}, and it gave ${JSON.stringify(answer)}.`);
}
