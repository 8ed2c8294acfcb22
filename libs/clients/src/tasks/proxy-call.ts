import { Content, FIRST_STEP, TercetError, ToolError, ToolResult } from '#core';
import type { CallIdentity, ProxySteps, ToolContext } from '#core';
import { TransportError } from '../errors.js';
import { followTask } from './follow-task.js';
import { jsonOf } from './status.js';
import type { Answers, Asking, CallStatus, Done, ProxyContext, RemoteTasks, Working } from './status.js';

const DEFAULT_POLL_MS = 2000;
const MAX_OUTAGE_MS = 15 * 60_000;
const MAX_ROUNDS = 100;
/** Reading `ctx.signal` creates it, which is a good part of a call's cost, and most calls end sooner than this. */
const SIGNAL_DELAY_MS = 50;

/**
 * Runs a call to another server as the body of a `resumable` tool of ours, passing on its progress and questions.
 * Everything that is sent is a step. So a replay, after a question or a restart, sends nothing twice.
 */
export async function proxyCall<Ref>(
  send: () => Promise<CallStatus<Ref>>,
  tasks: RemoteTasks<Ref>,
  ctx: ToolContext,
  firstStep = 'send',
): Promise<unknown> {
  const first = (ctx as ToolContext & ProxySteps)[FIRST_STEP](firstStep, send, isDone);
  // A status is plain JSON, which the compiler cannot tell of any `Ref`.
  let status = (await first) as CallStatus<Ref>;
  const record = (step: string, work: () => Promise<CallStatus<Ref>>, options?: { idempotent: boolean }) =>
    ctx.step<unknown>(step, work, options) as Promise<CallStatus<Ref>>;
  let answeredMark: string | undefined;
  for (let round = 1; ; round++) {
    // If the run ended meanwhile, the last step was not recorded, so `cancelProxiedCall` will not know of this task.
    if (status.state !== 'done' && ctx.signal.aborted) await tasks.cancel(status.ref, ctx);
    if (isPending(status, answeredMark)) {
      const known = status;
      status = await record(`wait ${round}`, () => wait(known, answeredMark, tasks, ctx), {
        idempotent: true,
      });
    }
    if (status.state === 'done') return resultOf(status);
    if (round > MAX_ROUNDS) throw new ToolError(`The other side asked more than ${MAX_ROUNDS} times.`);
    const asking = status as Asking<Ref>;
    const answers = await askCaller(asking, round, ctx);
    status = await record(`answer ${round}`, () => tasks.respond(asking.ref, answers, ctx));
    answeredMark = asking.mark;
  }
}

const isDone = ({ state }: CallStatus<unknown>) => state === 'done';

function resultOf(done: Done): unknown {
  const { parts, value, mcp } = done;
  const json = jsonOf(done);
  if (json !== undefined) return new ToolResult(json, parts, mcp);
  return parts?.length || mcp ? new Content(parts ?? [], value, mcp) : value;
}

/** The `onAbandon` of a tool that uses `proxyCall`. */
export async function cancelProxiedCall<Ref>(
  steps: readonly unknown[],
  tasks: RemoteTasks<Ref>,
  call: CallIdentity,
): Promise<void> {
  const last = steps.at(-1) as CallStatus<Ref> | undefined;
  if (!last || last.state === 'done') return;
  await tasks.cancel(last.ref, call).catch((error: unknown) => {
    // A refusal, as for a task that has ended there, would not change on another try.
    if (error instanceof TransportError) throw error;
  });
}

/** Calls `listener` if our own call is aborted. Returns a function that stops listening. */
export function whenAborted(
  ctx: Pick<ProxyContext, 'signal'>,
  listener: (reason: unknown) => void,
): () => void {
  let signal: AbortSignal | undefined;
  const onAbort = () => listener(signal?.reason);
  const timer = setTimeout(() => {
    signal = ctx.signal;
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
  }, SIGNAL_DELAY_MS);
  return () => {
    clearTimeout(timer);
    signal?.removeEventListener('abort', onAbort);
  };
}

/** Whether the server is working, or still shows the questions that were just answered. */
function isPending<Ref>(status: CallStatus<Ref>, answeredMark: string | undefined): boolean {
  if (status.state === 'asking') return !!answeredMark && status.mark === answeredMark;
  return status.state === 'working';
}

async function wait<Ref>(
  known: CallStatus<Ref>,
  answeredMark: string | undefined,
  tasks: RemoteTasks<Ref>,
  ctx: ToolContext,
): Promise<CallStatus<Ref>> {
  try {
    return await followTask(known, {
      get: (last) => tasks.get((last as Working<Ref> | Asking<Ref>).ref, ctx),
      isPending: (status) => isPending(status, answeredMark),
      onPending: progressReporter(ctx),
      pollMs: (status) => (status.state === 'working' ? status.pollMs : undefined) ?? DEFAULT_POLL_MS,
      // The work goes on there whether or not we can reach the server.
      maxOutageMs: MAX_OUTAGE_MS,
      sleep: (ms) => ctx.sleep(ms),
    });
  } catch (cause) {
    const isLimited = cause instanceof TercetError && cause.code === 'rate_limited';
    if (!(cause instanceof TransportError || isLimited)) throw cause;
    const message = 'The other side took the call, and then could not be reached for 15 minutes.';
    throw new TransportError(message, true, cause);
  }
}

/** Reports the other server's progress as our own, each time that it changes. */
function progressReporter(ctx: ProxyContext): (status: CallStatus<unknown>) => void {
  let last: string | undefined;
  let count = 0;
  return (status) => {
    if (status.state !== 'working' || !status.progress || JSON.stringify(status.progress) === last) return;
    last = JSON.stringify(status.progress);
    const { done, total, message } = status.progress;
    // Progress must rise, but a status that is only text has no number. So such reports are counted.
    ctx.progress(total === undefined ? Math.max(done, ++count) : done, total, message);
  };
}

/** Resolves to nothing if the caller declines. */
async function askCaller<Ref>({ questions }: Asking<Ref>, round: number, ctx: ToolContext) {
  // An answer is recorded under its key, so a later round cannot use the keys of an earlier one.
  const ownKey = (key: string) => (round === 1 ? key : `${key}-${round}`);
  const forms = Object.entries(questions);
  try {
    const given = await ctx.askAll(Object.fromEntries(forms.map(([key, form]) => [ownKey(key), form])));
    return Object.fromEntries(forms.map(([key]) => [key, given[ownKey(key)]])) as Answers;
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
