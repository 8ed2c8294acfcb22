import { Content, ToolError } from '#core';
import type { Json, JsonObject, JsonSchema, Part, Progress, ToolContext } from '#core';
import { RemoteFault } from './fault.js';

/** Where a call to another server stands, as plain JSON. `ref` is whatever finds that call again. */
export type Turn<Ref> =
  | { readonly state: 'done'; readonly value?: Json; readonly parts?: readonly Part[] }
  | { readonly state: 'working'; readonly ref: Ref; readonly progress?: Progress; readonly pollMs?: number }
  | Asking<Ref>;

export interface Asking<Ref> {
  readonly state: 'asking';
  readonly ref: Ref;
  readonly questions: Readonly<Record<string, { readonly message: string; readonly schema: JsonSchema }>>;
  /** Tells these questions from the next, as a server may go on showing those that were just answered. */
  readonly mark?: string;
}

export type Answers = Readonly<Record<string, JsonObject>>;

/** What a client needs of the call that waits for it. */
export type Waiting = Pick<ToolContext, 'caller' | 'signal' | 'progress'>;

/** How one protocol carries on a call that did not end at once. A call that failed is thrown as a `ToolError`. */
export interface Dialogue<Ref> {
  look(ref: Ref, ctx: Waiting): Promise<Turn<Ref>>;
  /** @param answers Absent if the caller declined. */
  answer(ref: Ref, answers: Answers | undefined, ctx: Waiting): Promise<Turn<Ref>>;
  cancel(ref: Ref): Promise<unknown>;
}

const POLL = { first: 25, growth: 1.5, longest: 2000, longestAskedFor: 30_000 };
const LONGEST_SILENCE = 15 * 60_000;
const MOST_ROUNDS = 100;

/**
 * Runs a call to another server as a task of ours: the body of a `resumable` tool. Whatever is sent is a step, so
 * a replay after a question or a restart sends nothing again, and goes on from where the other side now is.
 */
export async function follow<Ref>(
  send: () => Promise<Turn<Ref>>,
  dialogue: Dialogue<Ref>,
  ctx: ToolContext,
): Promise<Json | Content | undefined> {
  const sendOnce = async (step: string, work: () => Promise<Turn<Ref>>) => {
    const reply = await ctx.step(step, work);
    // If the run ended meanwhile the step was not recorded, so nobody else will learn of what it began.
    if (reply.state !== 'done' && ctx.signal.aborted) await dialogue.cancel(reply.ref);
    return reply;
  };
  let turn = await sendOnce('send', send);
  let answered: string | undefined;
  for (let round = 1; ; round++) {
    if (isPending(turn, answered)) {
      const from = turn;
      turn = await ctx.step(`wait ${round}`, () => poll(from, answered, dialogue, ctx), { idempotent: true });
    }
    if (turn.state === 'done') return turn.parts?.length ? new Content(turn.parts, turn.value) : turn.value;
    if (round > MOST_ROUNDS) throw new ToolError(`The other side asked more than ${MOST_ROUNDS} times.`);
    const asking = turn as Asking<Ref>;
    const answers = await answersTo(asking, round, ctx);
    turn = await sendOnce(`answer ${round}`, () => dialogue.answer(asking.ref, answers, ctx));
    answered = asking.mark;
  }
}

/** The `onAbandon` of a tool that uses `follow`. */
export async function abandon<Ref>(steps: readonly unknown[], dialogue: Dialogue<Ref>): Promise<void> {
  const last = steps.at(-1) as Turn<Ref> | undefined;
  if (last && last.state !== 'done') await dialogue.cancel(last.ref);
}

function isPending<Ref>(turn: Turn<Ref>, answered: string | undefined): boolean {
  return turn.state === 'working' || (turn.state === 'asking' && !!answered && turn.mark === answered);
}

async function poll<Ref>(
  from: Turn<Ref>,
  answered: string | undefined,
  dialogue: Dialogue<Ref>,
  ctx: ToolContext,
): Promise<Turn<Ref>> {
  let turn = from;
  let reported: string | undefined;
  let reports = 0;
  let heardAt = Date.now();
  for (let pause = POLL.first; turn.state !== 'done' && isPending(turn, answered); pause *= POLL.growth) {
    const { progress, pollMs = POLL.longest } = turn.state === 'working' ? turn : {};
    if (progress && JSON.stringify(progress) !== reported) {
      reported = JSON.stringify(progress);
      // Progress must rise, and a status in words comes with no number.
      ctx.progress(
        progress.total === undefined ? Math.max(progress.done, ++reports) : progress.done,
        progress.total,
        progress.message,
      );
    }
    await ctx.sleep(Math.min(pause, Math.max(pollMs, POLL.first), POLL.longestAskedFor));
    try {
      turn = await dialogue.look(turn.ref, ctx);
      heardAt = Date.now();
    } catch (cause) {
      // The work goes on there whether or not we can see it, so only the other side's own word ends the wait.
      if (!(cause instanceof RemoteFault)) throw cause;
      if (Date.now() - heardAt < LONGEST_SILENCE) continue;
      const message = 'The other side took the call, and then could not be reached for 15 minutes.';
      throw new RemoteFault(message, true, cause);
    }
  }
  return turn;
}

/** An answer is recorded under its key, so a later round cannot use the keys of an earlier one. */
async function answersTo<Ref>({ questions }: Asking<Ref>, round: number, ctx: ToolContext) {
  const ours = (key: string) => (round === 1 ? key : `${key}-${round}`);
  const asks = Object.entries(questions);
  try {
    const given = await ctx.askAll(Object.fromEntries(asks.map(([key, ask]) => [ours(key), ask])));
    return Object.fromEntries(asks.map(([key]) => [key, given[ours(key)]])) as Answers;
  } catch (error) {
    if (error instanceof ToolError) return undefined;
    throw error;
  }
}
