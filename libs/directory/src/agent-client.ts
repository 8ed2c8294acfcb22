import { isDeepStrictEqual } from 'node:util';
import { AnpClient, connectA2a, withHeaders } from '#clients';
import type { A2aClient, A2aRef, Assertions, CallStatus, Fetch, RemoteTasks } from '#clients';
import { isAnonymous, type Caller, type CallIdentity, type JsonObject, type ToolContext } from '#core';
import type { AgentAction, Route } from './agent.js';
import { TEXT_INPUT } from './crawl.js';

/** A task at an agent. It holds the route, so that it can be followed after the agent's lease has run out. */
export interface ForwardedRef extends Route, Pick<AgentAction, 'agentId' | 'action'> {
  readonly task: A2aRef;
}

type Destination = Omit<ForwardedRef, 'task'>;

const DEFAULT_A2A_INTERFACE = { protocolBinding: 'JSONRPC', protocolVersion: '1.0' };

/** Calls any registered agent in the agent's own protocol, and continues the task that the call may become there. */
export class AgentClient implements RemoteTasks<ForwardedRef> {
  /** @param statements For each URL in `forwardCaller`. */
  constructor(
    private readonly fetch: Fetch,
    private readonly statements: ReadonlyMap<string, Assertions>,
  ) {}

  async start(target: AgentAction, input: JsonObject, ctx: ToolContext): Promise<CallStatus<ForwardedRef>> {
    const { agentId, action, endpoint, protocol, a2a } = target;
    const to = { agentId, action, endpoint, protocol, a2a };
    if (protocol === 'jsonrpc')
      return withDestination(to, await this.anp(to, ctx.caller).start(action, input));
    const content = isDeepStrictEqual(target.input, TEXT_INPUT)
      ? { text: input.text as string }
      : { data: input };
    return withDestination(
      to,
      await (await this.a2a(to, ctx.caller)).start({ ...content, skill: action }, ctx.signal),
    );
  }

  readonly get: RemoteTasks<ForwardedRef>['get'] = async (ref, ctx) =>
    withDestination(ref, await (await this.tasks(ref, ctx.caller)).get(ref.task, ctx));

  readonly respond: RemoteTasks<ForwardedRef>['respond'] = async (ref, answers, ctx) =>
    withDestination(ref, await (await this.tasks(ref, ctx.caller)).respond(ref.task, answers, ctx));

  async cancel(ref: ForwardedRef, call: CallIdentity): Promise<unknown> {
    return (await this.tasks(ref, call.caller)).cancel(ref.task, call);
  }

  private async tasks(route: Route, caller: Caller): Promise<RemoteTasks<A2aRef>> {
    return route.protocol === 'a2a' ? this.a2a(route, caller) : this.anp(route, caller);
  }

  private anp({ endpoint }: Route, caller: Caller): AnpClient {
    return new AnpClient(endpoint, { fetch: this.fetchFor(endpoint, caller) });
  }

  /** The card is made here, so that the endpoint that was checked at registration is the only one that can be called. */
  private a2a({ endpoint, a2a = DEFAULT_A2A_INTERFACE }: Route, caller: Caller): Promise<A2aClient> {
    return connectA2a({ supportedInterfaces: [{ ...a2a, url: endpoint }] }, this.fetchFor(endpoint, caller));
  }

  /** A registrant chooses the endpoint, so it learns who asked only if it is under a URL that the operator wrote. */
  private fetchFor(endpoint: string, caller: Caller): Fetch {
    const [, signer] = [...this.statements].find(([base]) => isUnder(new URL(endpoint), base)) ?? [];
    return signer && !isAnonymous(caller)
      ? withHeaders(this.fetch, () => signer.onBehalfOf(caller))
      : this.fetch;
  }
}

function isUnder({ origin, pathname }: URL, base: string): boolean {
  // Some servers decode a path or drop its parameters before they route it, so "..%2F" or "..;" could lead out.
  return (
    `${origin}${pathname}/`.startsWith(`${base}/`) && !/[%;]/.test(`${origin}${pathname}`.slice(base.length))
  );
}

/** Adds the agent to a task's reference, or to the result. */
function withDestination(to: Destination, status: CallStatus<A2aRef>): CallStatus<ForwardedRef> {
  if (status.state !== 'done') return { ...status, ref: { ...to, task: status.ref } };
  const { value, parts = [] } = status;
  const result = parts.length > 0 ? { content: [...parts], value } : (value ?? null);
  return { state: 'done', value: { agentId: to.agentId, action: to.action, result } };
}
