import { randomUUID } from 'node:crypto';
import { TercetError, type JsonObject } from '#core';
import type { Answers, Dialogue, Turn, Waiting } from '../dialogue.js';
import { RemoteFault } from '../fault.js';
import type { McpClient } from './client.js';
import { doneWith } from './content.js';
import { LiveCall, type CallOptions, type McpRequest } from './live-call.js';
import { questionsIn, responsesTo, responseWith } from './questions.js';
import { Relay, type Bus } from './relay.js';
import { turnOfTask, type TaskRef } from './task.js';

/** A request that the server is keeping open while it asks. */
interface HeldRef {
  readonly kind: 'held';
  readonly at: string;
  readonly id: string;
  readonly question?: number;
}

/** A request that the server wants again, with answers. */
interface RetryRef {
  readonly kind: 'retry';
  readonly request: McpRequest;
  readonly keys: readonly string[];
  readonly state?: string;
}

export type McpRef = TaskRef | HeldRef | RetryRef;

interface Move {
  readonly move: 'look' | 'answer' | 'cancel';
  readonly ref: TaskRef | HeldRef;
  readonly answers?: Answers;
}

const TASK_PATIENCE = { timeout: 8000 };
/** For the answer to a question that the server has stopped waiting for, or for another worker's next look. */
const KEPT_AFTER_END = 5 * 60_000;

/** Calls to one server, through each of the ways in which MCP lets a call ask or go on. */
export class McpCalls {
  private readonly held = new Map<string, { call: LiveCall; method: string }>();
  private readonly relay: Relay<Move, Turn<McpRef>>;

  constructor(
    private readonly client: McpClient,
    bus: Bus,
  ) {
    this.relay = new Relay(bus, (move) => this.make(move));
  }

  async send(request: McpRequest, options: CallOptions, ctx: Waiting): Promise<Turn<McpRef>> {
    const call = new LiveCall(this.client, request, options, ctx.caller);
    await call.attend(ctx);
    if (!call.outcome) return this.hold(call, request.method);
    if ('error' in call.outcome) throw call.outcome.error;

    const { result } = call.outcome;
    if (result.resultType === 'input_required') return retryOf(request, result);
    if (result.resultType !== 'task') return doneWith(request.method, result);
    if (this.client.isChild) await this.relay.open();
    return turnOfTask(result, this.client.isChild ? this.relay.address : undefined);
  }

  dialogue(options: CallOptions): Dialogue<McpRef> {
    const route = (move: Move) => (move.ref.at ? this.relay.ask(move.ref.at, move) : this.make(move));
    return {
      look: (ref) => route({ move: 'look', ref: ref as Move['ref'] }),
      cancel: async (ref) => ref.kind === 'retry' || route({ move: 'cancel', ref }),
      answer: (ref, answers, ctx) => {
        if (ref.kind !== 'retry') return route({ move: 'answer', ref, answers });
        const { request, keys, state } = ref;
        const params = { ...request.params, inputResponses: responsesTo(keys, answers), requestState: state };
        return this.send({ ...request, params }, options, ctx);
      },
    };
  }

  close(): Promise<void> {
    return this.relay.close();
  }

  private async hold(call: LiveCall, method: string): Promise<Turn<McpRef>> {
    const ref = { kind: 'held', at: this.relay.address, id: randomUUID() } as const;
    this.held.set(ref.id, { call, method });
    void call.ended.then(() => setTimeout(() => this.held.delete(ref.id), KEPT_AFTER_END).unref());
    await this.relay.open();
    return this.moveHeld({ move: 'look', ref }, ref);
  }

  private async make(move: Move): Promise<Turn<McpRef>> {
    const { ref, answers } = move;
    if (ref.kind === 'held') return this.moveHeld(move, ref);
    const { taskId, keys = [], at } = ref;
    if (move.move === 'look')
      return turnOfTask(await this.client.request('tasks/get', { taskId }, TASK_PATIENCE), at);
    if (move.move === 'cancel') await this.client.request('tasks/cancel', { taskId }, TASK_PATIENCE);
    else
      await this.client.request(
        'tasks/update',
        { taskId, inputResponses: responsesTo(keys, answers) },
        TASK_PATIENCE,
      );
    return { state: 'working', ref };
  }

  private moveHeld({ move, answers }: Move, ref: HeldRef): Turn<McpRef> {
    const { call, method = '' } = this.held.get(ref.id) ?? {};
    if (!call) throw new TercetError('expired', 'The server stopped waiting for the answer.');
    if (move === 'cancel') {
      call.cancel();
      return { state: 'done' };
    }
    if (move === 'answer' && call.questions[0]?.number === ref.question)
      call.questions.shift()?.respond(responseWith(answers?.input));

    const { outcome, questions, progress } = call;
    const [next] = questions;
    if (next)
      return { state: 'asking', ref: { ...ref, question: next.number }, questions: { input: next.form } };
    if (!outcome) return { state: 'working', ref, progress, pollMs: 250 };
    try {
      if ('error' in outcome) throw outcome.error;
      return doneWith(method, outcome.result);
    } catch (error) {
      // Looking again would not help, which is what a fault is taken to mean.
      throw error instanceof RemoteFault ? new TercetError('outcome_unknown', error.message) : error;
    }
  }
}

function retryOf(request: McpRequest, { inputRequests, requestState }: JsonObject): Turn<McpRef> {
  const questions = questionsIn(inputRequests);
  const state = typeof requestState === 'string' ? requestState : undefined;
  return { state: 'asking', ref: { kind: 'retry', request, keys: Object.keys(questions), state }, questions };
}
