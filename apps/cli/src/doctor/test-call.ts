import { followTask, GatewayClient, TransportError, type ShellClient } from '#clients';
import { conditionOf, didYouMean, exampleInput, isSettled, quote, TercetError } from '#core';
import type { Catalog, ErrorCode, JsonObject, Rule, ToolInfo } from '#core';
import { CommandError } from '../exit.js';
import type { CheckResult } from './report.js';

export interface TestCallOptions {
  readonly tool?: string;
  readonly input?: JsonObject;
}

const TIMEOUT_SECONDS = 15;
const POLL_MS = 100;

/** These show that the call got through, and that only its input was at fault. */
const INPUT_ERRORS: readonly ErrorCode[] = ['tool_error', 'invalid_input'];

/** The call that is made through each layer. It only ever calls a `read` tool. */
export class TestCall {
  /** The likeliest to succeed come first. */
  readonly candidates: readonly ToolInfo[];
  private readonly input?: JsonObject;

  constructor({ exposable, whitelist }: Catalog, { tool, input }: TestCallOptions) {
    // A made-up input would fail a condition on the input, so such a tool is called only if it is asked for.
    const admitsUnaided = (rule: Rule) =>
      !rule.approvers && (tool !== undefined || !conditionOf(rule)?.readsInput);
    const safe = [...exposable.values()]
      .map(({ info }) => info)
      .filter(({ kind, effect, slow }) => kind === 'tool' && effect === 'read' && slow !== 'required')
      .filter(({ name }) => whitelist.rulesOn(name).some(admitsUnaided));
    this.input = input;
    this.candidates = safe.filter(({ name }) => name === (tool ?? name)).sort((a, b) => risk(a) - risk(b));
    if (tool === undefined || this.candidates.length > 0) return;
    const hint = didYouMean(
      tool,
      safe.map(({ name }) => name),
    );
    throw new CommandError(
      `--tool: ${quote(tool)} is not a read tool that is exposed without approval.${hint}`,
    );
  }

  async run(shell: ShellClient): Promise<CheckResult> {
    const client = new GatewayClient(shell);
    const listed = await client.list();
    const tool = this.candidates.find(({ name }) => listed.includes(name));
    if (!tool) {
      const warning = 'Nothing was called. That needs a read tool, exposed to this caller without approval.';
      return { text: 'It answers.', warnings: [warning] };
    }
    try {
      return await this.call(client, tool);
    } catch (error) {
      if (!(error instanceof TercetError) || error instanceof TransportError) throw error;
      if (!INPUT_ERRORS.includes(error.code))
        throw new Error(`${tool.name} failed: ${error.message}`, { cause: error });
      const fix = 'To see a result, choose the call with --tool and --input.';
      return { text: `${tool.name} answered with an error: ${error.message}`, warnings: [fix] };
    }
  }

  private async call(client: GatewayClient, tool: ToolInfo): Promise<CheckResult> {
    const { name } = tool;
    const started = performance.now();
    const elapsedMs = () => Math.round(performance.now() - started);
    const answered = () => ({ text: `${name} answered in ${elapsedMs()} ms.` });
    const { id } = await client.begin(name, this.input ?? exampleInput(tool));
    if (id === undefined) return answered();

    const get = () => client.get(id);
    const { state, error } = await followTask(await get(), {
      get,
      isPending: (task) => !isSettled(task.state) && elapsedMs() < TIMEOUT_SECONDS * 1000,
      pollMs: () => POLL_MS,
    });
    if (state === 'completed') return answered();
    if (error) throw new TercetError(error.code, error.message);

    await client.cancel(id);
    if (isSettled(state))
      return { text: `${name} answered.`, warnings: ['It waited for a person, so it was canceled.'] };
    throw new Error(
      `${name} had not ended after ${TIMEOUT_SECONDS} s. Check the workers, or choose another with --tool.`,
    );
  }
}

/**
 * A tool's author chose its example. With no input a tool often lists or exports everything, a made-up input may name
 * nothing that exists, and a slow tool may really be slow.
 */
function risk(tool: ToolInfo): number {
  const withoutExample = Object.keys(exampleInput(tool)).length === 0 ? 1 : 2;
  return (tool.examples?.length ? 0 : withoutExample) + 3 * Number(tool.slow !== false);
}
