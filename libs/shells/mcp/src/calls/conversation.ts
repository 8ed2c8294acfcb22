import { z } from 'zod';
import { hasCode, jsonObject, outcomeFor } from 'tercet/shell';
import type { JsonObject, Outcome, Questions, Task } from 'tercet/shell';
import type { Result } from '../method.js';
import { CODES, McpError, missingCapability } from '../protocol.js';
import type { Service } from '../service.js';
import type { Subject, Turn } from '../turn.js';
import { askClient } from './client-requests.js';
import { answersIn, CAPABILITY, inputRequestsFor } from './questions.js';
import { Reports } from './reports.js';

/** What a 2026 client adds when it sends a request again, with the answers. */
export const retryParams = { inputResponses: jsonObject.optional(), requestState: z.string().optional() };

export type Retry = z.output<z.ZodObject<typeof retryParams>>;

/** A call's outcome, or the result that puts its questions to a 2026 client. */
export type Conclusion = Outcome | { readonly type: 'questions'; readonly result: Result };

const STATE_PURPOSE = 'request state';
/** A client that answers by itself could give the same bad answer for ever. */
const MOST_ROUNDS = 20;

/**
 * One request's part in a call: starting or resuming it, reporting on it, and putting its questions to the client.
 * A call that asks is a task by then, so nothing here has to outlive the request.
 */
export class Conversation {
  /** Why the last answers were not accepted, to be said when the questions are put again. */
  private complaint?: string;

  constructor(
    private readonly service: Service,
    private readonly turn: Turn,
    private readonly subject: Subject,
  ) {}

  /** @throws TercetError if the call is refused, or McpError. */
  async conclude({ requestState, inputResponses }: Retry): Promise<Conclusion> {
    const { turn, subject } = this;
    const reports = turn.line.streams ? new Reports(this.service, turn) : undefined;
    let outcome = await (turn.modern && requestState !== undefined
      ? this.settled(this.taskIn(requestState))
      : turn.gateway.call(turn.callOf(subject, reports?.hear)));
    if (reports?.sent) await reports.sent;
    // A call becomes a task early when it detaches or the server starts to stop. One with a wait of its own keeps waiting.
    if (outcome.type === 'task' && subject.wait) outcome = await this.settled(outcome.task.id);

    if (outcome.type === 'task')
      outcome = await (turn.modern
        ? this.answer(outcome.task, inputResponses)
        : this.interview(outcome.task));
    if (outcome.type === 'result') return outcome;
    if (outcome.type === 'failure') return this.checkCapability(outcome);

    // Work that has become a task goes on, but nobody will answer the questions of a canceled request.
    if (turn.canceled && outcome.task.questions)
      return outcomeFor(await turn.gateway.tasks.cancel(outcome.task.id));
    const questions = turn.modern ? this.answerable(outcome.task) : undefined;
    if (!questions) return outcome;
    const state = this.service.site.secrets.seal(STATE_PURPOSE, [this.binding, outcome.task.id]);
    const result = {
      resultType: 'input_required',
      inputRequests: inputRequestsFor(questions),
      requestState: state,
    };
    return { type: 'questions', result };
  }

  /** Asks a 2025 client while it waits. If it does not answer, the task stays open for `task_respond`. */
  private async interview(task: Task): Promise<Outcome> {
    let outcome = outcomeFor(task);
    for (let round = 0; outcome.type === 'task' && round < MOST_ROUNDS; round++) {
      const questions = this.answerable(outcome.task);
      if (!questions) break;
      const results = await askClient(this.service, this.turn, questions);
      outcome = await this.answer(outcome.task, results);
      if (Object.keys(results).length < Object.keys(questions).length) break;
    }
    return outcome;
  }

  private async answer(task: Task, responses: JsonObject = {}): Promise<Outcome> {
    const answers = answersIn(responses, task.questions ?? {});
    if (!answers) return outcomeFor(task);
    try {
      await this.turn.gateway.tasks.respond(task.id, answers);
      this.complaint = undefined;
    } catch (error) {
      // `wrong_state` means that it has been answered or ended from elsewhere meanwhile.
      if (!hasCode(error, 'invalid_input', 'wrong_state')) throw error;
      if (error.code === 'invalid_input') this.complaint = error.message;
    }
    return this.settled(task.id);
  }

  private async settled(taskId: string): Promise<Outcome> {
    const { gateway, signal } = this.turn;
    const ms = this.subject.wait ?? this.service.site.tasks.wait;
    return outcomeFor(await gateway.tasks.wait(taskId, { ms, signal }));
  }

  /** The open questions of the kinds that this client has declared, if there are any. */
  private answerable({ questions = {} }: Task): Questions | undefined {
    const { complaint } = this;
    const open = Object.entries(questions)
      .filter(([, { kind }]) => this.turn.abilities?.includes(kind))
      .map(
        ([name, question]) =>
          [
            name,
            complaint ? { ...question, message: `${question.message} (${complaint})` } : question,
          ] as const,
      );
    return open.length > 0 ? Object.fromEntries(open) : undefined;
  }

  private checkCapability(outcome: Extract<Outcome, { type: 'failure' }>): Outcome {
    const { lacking = '', message } = outcome.error;
    const capability = CAPABILITY[lacking];
    if (capability && this.turn.modern) throw missingCapability(message, { [capability]: {} });
    return outcome;
  }

  /** Request state is good only for this caller and subject. It names a task, so it expires with that, and a repeat runs nothing twice. */
  private get binding(): string {
    return `${this.subject.tool} ${this.turn.gateway.caller.id}`;
  }

  private taskIn(requestState: string): string {
    const [binding, taskId] = (this.service.site.secrets.open(STATE_PURPOSE, requestState) ?? []) as string[];
    if (taskId && binding === this.binding) return taskId;
    throw new McpError(
      CODES.invalidParams,
      'The requestState is not valid for this request. Send it back exactly as it came.',
    );
  }
}
