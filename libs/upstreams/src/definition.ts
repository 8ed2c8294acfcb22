import { compileSchema, Content, definePrompt, defineResource, describeIssues, TercetError } from '#core';
import { ToolDefinition, ToolError, type Effect, type Handler, type JsonObject, type Schema } from '#core';
import { abandon, asFault, follow, RemoteFault, type Dialogue, type Turn } from '#remote';
import type { Redaction } from './redaction.js';
import type { ToolSettings } from './settings.js';
import type { CallTerms, Offer } from './source.js';

/** What every call to one upstream goes through. */
export interface Passage {
  readonly upstream: string;
  readonly redaction: Redaction;
  /** Runs `work` unless the upstream's circuit breaker is open. */
  guard<T>(work: () => Promise<T>): Promise<T>;
}

const DEFAULT_TIMEOUT = 15 * 60_000;
/** So that a request's own timeout, which can say more, comes before the tool's. */
const TIMEOUT_GRACE = 1000;
const ANY_ARGUMENTS = { type: 'object', properties: {} };

/**
 * An upstream's offer as one of our own tools, resources or prompts.
 * @param latest Gives the offer as the upstream listed it last, which calls go by.
 */
export function definitionOf(
  name: string,
  latest: () => Offer,
  settings: ToolSettings,
  passage: Passage,
): ToolDefinition {
  const offer = latest();
  const { kind, title, uri = '', mediaType } = offer;
  const { slow, effect = offer.effect ?? 'write', input = offer.input ?? ANY_ARGUMENTS } = settings;
  const description =
    [settings.description, offer.description, title].find((text) => text?.trim()) ??
    `The ${kind} ${offer.name} of ${passage.upstream}.`;
  const timeout = settings.timeout && settings.timeout + TIMEOUT_GRACE;
  const terms = { timeout: settings.timeout ?? DEFAULT_TIMEOUT, hasOwnInput: settings.input !== undefined };
  const calls = new Calls(latest, terms, kind === 'tool' ? effect : 'read', passage);

  const common = { name, title, description, ...(timeout && { timeout }) };
  if (kind === 'resource') return defineResource({ ...common, uri, mediaType }, calls.handler);
  if (kind === 'prompt')
    return definePrompt({ ...common, input }, async (given, ctx) =>
      messagesOf(await calls.handler(given, ctx)),
    );

  // A call is sent once, whatever its effect: the caller knows better than we do whether to try again.
  const options = { ...common, input, output: calls.output?.json, effect, slow, attempts: 1 };
  if (!offer.dialogue) return new ToolDefinition(options, calls.handler);
  return new ToolDefinition(
    { ...options, resumable: true, onAbandon: (steps) => abandon(steps, calls.dialogue) },
    calls.handler,
  );
}

/** The calls to one tool. */
class Calls {
  readonly output?: Schema;
  readonly dialogue: Dialogue<unknown> = {
    look: (ref, ctx) => this.checked(() => this.theirs().look(ref, ctx)),
    answer: (ref, answers, ctx) => this.checked(() => this.theirs().answer(ref, answers, ctx)),
    cancel: (ref) => this.theirs().cancel(ref),
  };

  constructor(
    private readonly latest: () => Offer,
    private readonly terms: CallTerms,
    private readonly effect: Effect,
    private readonly passage: Passage,
  ) {
    const { output } = latest();
    try {
      this.output = output && compileSchema(output, 'output');
    } catch {
      // The tool is of use without it.
    }
  }

  readonly handler: Handler = async (input, ctx) => {
    const offer = this.latest();
    const send = () =>
      this.checked(() => this.passage.guard(() => offer.send(input as JsonObject, ctx, this.terms)));
    if (offer.dialogue) return follow(send, this.dialogue, ctx);
    const turn = await send();
    return turn.state === 'done' ? new Content(turn.parts ?? [], turn.value) : undefined;
  };

  private theirs(): Dialogue<unknown> {
    const dialogue = this.latest().dialogue?.(this.terms);
    if (!dialogue) throw new Error('The upstream has no way to go on with a call.');
    return dialogue;
  }

  private async checked(work: () => Promise<Turn<unknown>>): Promise<Turn<unknown>> {
    try {
      const turn = await work();
      const issues = turn.state === 'done' && this.output && (await this.output.check(turn.value)).issues;
      if (!issues) return turn;
      throw new ToolError(
        `The result does not fit the upstream's own output schema. ${describeIssues(issues)}.`,
      );
    } catch (error) {
      throw this.forCaller(asFault(error));
    }
  }

  private forCaller(error: unknown): unknown {
    if (!(error instanceof TercetError) || error.code === 'invalid_input') return error;
    const { upstream, redaction } = this.passage;
    const said = redaction.forCaller(error.message);
    if (error instanceof ToolError) return new ToolError(said);
    const failed = `The upstream "${upstream}" failed. ${said}`;
    if (!(error instanceof RemoteFault)) return new TercetError(error.code, failed);
    const isInDoubt = error.mayHaveRun && this.effect !== 'read';
    const doubt = isInDoubt ? ' The call may or may not have taken effect, so it was not sent again.' : '';
    return new RemoteFault(failed + doubt, isInDoubt);
  }
}

function messagesOf(value: unknown): unknown[] {
  const messages = value as { role: string; content: Content['parts'][number] }[];
  return messages.map(({ role, content }) => ({ role, content: new Content([content]) }));
}
