import { setTimeout as sleep } from 'node:timers/promises';
import { didYouMean, exampleInput, isObject, quote } from '#core';
import type { Catalog, Json, JsonObject, ToolInfo } from '#core';
import { AgentError } from '#remote';
import { CommandError } from '../failure.js';
import type { Finding } from './report.js';

/** Where a call stands, in the words of `task_get`. */
export interface Standing {
  readonly state: string;
  readonly task_id?: string;
}

/** One way to the tools. A call or task that has failed is thrown as an `AgentError`. */
export interface Client {
  /** Those that it offers this caller. */
  readonly tools: readonly string[];
  call(tool: string, input: JsonObject): Promise<Standing>;
  get(taskId: string): Promise<Standing>;
  cancel(taskId: string): Promise<unknown>;
}

export interface TrialOptions {
  readonly tool?: string;
  readonly input?: JsonObject;
}

const PATIENCE_S = 15;

/** These show that the call got through, and that only its input was at fault. */
const ABOUT_INPUT = ['tool_error', 'invalid_input'];

/** A client for a protocol with no tasks of its own. `send` gives a call's value. */
export function overTaskTools(
  tools: readonly string[],
  send: (tool: string, input: JsonObject) => Promise<Json | undefined>,
): Client {
  async function call(tool: string, input: JsonObject): Promise<Standing> {
    const value = await send(tool, input);
    if (!isObject(value) || !(tool === 'task_get' || 'poll_after_ms' in value)) return { state: 'completed' };
    if (isObject(value.error)) throw new AgentError(value.error.message as string, { data: value.error });
    return value as unknown as Standing;
  }
  return {
    tools,
    call,
    get: (task_id) => call('task_get', { task_id }),
    cancel: (task_id) => send('task_cancel', { task_id }),
  };
}

/** The call that is made through each layer. It is only ever to a tool that reads. */
export class Trial {
  /** The likeliest to succeed come first. */
  readonly candidates: readonly ToolInfo[];
  private readonly input?: JsonObject;

  constructor({ exposable, whitelist }: Catalog, { tool, input }: TrialOptions) {
    const safe = [...exposable.values()]
      .map(({ info }) => info)
      .filter(({ kind, effect, slow }) => kind === 'tool' && effect === 'read' && slow !== 'required')
      .filter(({ name }) => whitelist.rulesOn(name).some(({ approvers }) => !approvers));
    this.input = input;
    this.candidates = safe.filter(({ name }) => name === (tool ?? name)).sort((a, b) => doubt(a) - doubt(b));
    if (tool === undefined || this.candidates.length > 0) return;
    const hint = didYouMean(
      tool,
      safe.map(({ name }) => name),
    );
    throw new CommandError(
      `--tool: ${quote(tool)} is not a read tool that is exposed without approval.${hint}`,
    );
  }

  async through(client: Client): Promise<Finding> {
    const tool = this.candidates.find(({ name }) => client.tools.includes(name));
    if (!tool) {
      const warning = 'Nothing was called. That needs a read tool, exposed to this caller without approval.';
      return { text: 'It answers.', warnings: [warning] };
    }
    try {
      return await this.follow(client, tool);
    } catch (error) {
      if (!(error instanceof AgentError)) throw error;
      if (!ABOUT_INPUT.includes(error.reason ?? ''))
        throw new Error(`${tool.name} failed: ${error.message}`, { cause: error });
      const fix = 'To see a result, choose the call with --tool and --input.';
      return { text: `${tool.name} answered with an error: ${error.message}`, warnings: [fix] };
    }
  }

  private async follow(client: Client, tool: ToolInfo): Promise<Finding> {
    const { name } = tool;
    const started = performance.now();
    let standing = await client.call(name, this.input ?? exampleInput(tool));
    const isUnderWay = () => ['queued', 'running', 'working'].includes(standing.state);
    while (standing.task_id && isUnderWay() && performance.now() - started < PATIENCE_S * 1000) {
      await sleep(100);
      standing = await client.get(standing.task_id);
    }

    const { state, task_id } = standing;
    if (state === 'completed')
      return { text: `${name} answered in ${Math.round(performance.now() - started)} ms.` };
    if (!task_id) throw new Error(`${name} failed: ${state}`);

    await client.cancel(task_id);
    if (!isUnderWay())
      return { text: `${name} answered.`, warnings: ['It waited for a person, so it was canceled.'] };
    throw new Error(
      `${name} had not ended after ${PATIENCE_S} s. Check the workers, or choose another with --tool.`,
    );
  }
}

/** A made-up input may name nothing that exists, and a slow tool may really be slow. */
function doubt(tool: ToolInfo): number {
  const isMadeUp = !tool.examples?.length && Object.keys(exampleInput(tool)).length > 0;
  return Number(isMadeUp) + 2 * Number(tool.slow !== false);
}
