import { cancelProxiedCall, proxyCall, toTransportError, TransportError } from '#clients';
import type { CallStatus, RemoteTasks } from '#clients';
import { Content, definePrompt, defineResource, ForeignSchema, ForwardedInput, TercetError } from '#core';
import {
  mapStrings,
  readForeignSchema,
  ToolDefinition,
  ToolError,
  type Caller,
  type Effect,
  type Handler,
  type Json,
  type JsonObject,
  type JsonSchema,
  type ToolContext,
} from '#core';
import type { CallOptions, UpstreamTool } from './adapter.js';
import { isNotConnected } from './credentials/grants.js';
import type { Redactor } from './redactor.js';
import type { ToolSettings } from './settings.js';

/** What all the tools of one upstream share. */
export interface ProxyDependencies {
  readonly upstream: string;
  readonly redactor: Redactor;
  /** Whether a caller must have connected an account of their own. */
  readonly needsAccount: boolean;
  /** Runs `work`, which calls the tool, unless a circuit breaker is open. It is counted and traced. */
  send<T>(tool: UpstreamTool, caller: Caller, work: () => Promise<T>): Promise<T>;
}

const DEFAULT_TIMEOUT_MS = 15 * 60_000;
/** The tool's timeout is this much longer than its request's, whose error can say more. */
const TIMEOUT_GRACE_MS = 1000;
const ANY_INPUT = { type: 'object', properties: {} };

/**
 * Defines a tool, resource or prompt of ours that calls an upstream's.
 * @param latest Gives the upstream's tool from its latest listing, which is the one that is called.
 */
export function proxyDefinition(
  name: string,
  latest: () => UpstreamTool,
  settings: ToolSettings,
  dependencies: ProxyDependencies,
): ToolDefinition {
  const tool = latest();
  const { kind, title, uri = '', mediaType, complete } = tool;
  const { slow, effect = tool.effect ?? 'write', input = tool.input ?? ANY_INPUT } = settings;
  const description =
    [settings.description, tool.description, title].find((text) => text?.trim()) ??
    `The ${kind} ${tool.name} of ${dependencies.upstream}.`;
  const timeout = settings.timeout && settings.timeout + TIMEOUT_GRACE_MS;
  const callOptions = {
    timeout: settings.timeout ?? DEFAULT_TIMEOUT_MS,
    hasConfiguredInput: settings.input !== undefined,
  };
  const proxy = new ToolProxy(latest, callOptions, kind === 'tool' ? effect : 'read', dependencies);

  const common = { name, title, description, ...(timeout && { timeout }) };
  if (kind === 'resource') return defineResource({ ...common, uri, mediaType, complete }, proxy.handler);
  if (kind === 'prompt')
    return definePrompt({ ...common, input, complete }, async (given, ctx) =>
      messagesOf(await proxy.handler(given, ctx)),
    );

  // A call is sent once, whatever its effect: the caller knows better than we do whether to try again.
  const options = {
    ...common,
    input: settings.input ? new ForwardedInput(settings.input) : foreignInput(tool.input ?? ANY_INPUT),
    output: tool.output && new ForeignSchema(readForeignSchema(tool.output, 'output')),
    effect,
    slow,
    attempts: 1,
  };
  if (!tool.tasks)
    return new ToolDefinition({ ...options, resumable: dependencies.needsAccount }, proxy.handler);
  return new ToolDefinition(
    { ...options, resumable: true, onAbandon: (steps, call) => cancelProxiedCall(steps, proxy.tasks, call) },
    proxy.handler,
  );
}

/** Calls one tool of an upstream, and rewrites its errors for our callers. */
class ToolProxy {
  readonly tasks: RemoteTasks<unknown> = {
    get: (ref, ctx) => this.checked(() => this.upstreamTasks().get(ref, ctx)),
    respond: (ref, answers, ctx) => this.checked(() => this.upstreamTasks().respond(ref, answers, ctx)),
    cancel: (ref, call) => this.upstreamTasks().cancel(ref, call),
  };

  constructor(
    private readonly latest: () => UpstreamTool,
    private readonly options: CallOptions,
    private readonly effect: Effect,
    private readonly dependencies: ProxyDependencies,
  ) {}

  readonly handler: Handler = (input, ctx) => {
    const tool = this.latest();
    const send = () =>
      this.dependencies.send(tool, ctx.caller, () => tool.start(input as JsonObject, ctx, this.options));
    if (this.dependencies.needsAccount && !tool.needsNoAccount) return this.withAccount(send, ctx);
    const start = () => this.checked(send);
    if (tool.tasks) return proxyCall(start, this.tasks, ctx);
    return start().then((status) =>
      status.state === 'done' ? new Content(status.parts ?? [], status.value, status.mcp) : undefined,
    );
  };

  /** Has the caller connect first, and once more if the upstream turns out not to take their grant. */
  private async withAccount(send: () => Promise<CallStatus<unknown>>, ctx: ToolContext): Promise<unknown> {
    const { upstream } = this.dependencies;
    const sendFirst = () =>
      send().catch((error: unknown) => {
        throw isNotConnected(error) ? error : this.forCaller(toTransportError(error));
      });
    await ctx.token(upstream);
    try {
      return await proxyCall(sendFirst, this.tasks, ctx);
    } catch (error) {
      if (!isNotConnected(error)) throw error;
    }
    await ctx.token(upstream);
    return proxyCall(() => this.checked(send), this.tasks, ctx, 'send again');
  }

  private upstreamTasks(): RemoteTasks<unknown> {
    const tasks = this.latest().tasks?.(this.options);
    if (!tasks) throw new Error('The upstream has no way to go on with a call.');
    return tasks;
  }

  private async checked(work: () => Promise<CallStatus<unknown>>): Promise<CallStatus<unknown>> {
    try {
      return await work();
    } catch (error) {
      throw this.forCaller(toTransportError(error));
    }
  }

  private forCaller(error: unknown): unknown {
    if (!(error instanceof TercetError) || error.code === 'invalid_input') return error;
    const { upstream, redactor } = this.dependencies;
    const redacted = redactor.forCaller(error.message);
    if (error instanceof ToolError) {
      const { mcp } = error;
      const withoutSecrets = () => mapStrings(mcp?.() as Json, (text) => redactor.forLog(text)) as JsonObject;
      return new ToolError(redacted, { mcp: mcp && withoutSecrets });
    }
    const message = `The upstream "${upstream}" failed. ${redacted}`;
    // A client would take `unauthenticated` to be about its own credential.
    if (isNotConnected(error)) return new TercetError('forbidden', message);
    if (!(error instanceof TransportError))
      return new TercetError(error.code, message, { retryAfterMs: error.retryAfterMs });
    if (!error.mayHaveRun || this.effect === 'read') return new TransportError(message, false);
    const warning = 'The call may or may not have taken effect, so it was not sent again.';
    return new TransportError(`${message} ${warning}`, true);
  }
}

function foreignInput(input: JsonSchema | ForeignSchema): ForeignSchema {
  return input instanceof ForeignSchema ? input : new ForeignSchema(readForeignSchema(input, 'input'));
}

function messagesOf(returned: unknown): unknown {
  const { value, mcp } = returned instanceof Content ? returned : { value: returned, mcp: undefined };
  const given = value as { role: string; content: Content['parts'][number] }[];
  const messages = given.map(({ role, content }) => ({ role, content: new Content([content]) }));
  return mcp ? new Content([], messages, mcp) : messages;
}
