import OpenAI from 'openai';
import { z } from 'zod';
import { TercetError, ToolError, type Caller, type ToolContext } from '#core';

export type Message = OpenAI.ChatCompletionMessageParam;
export type Reply = OpenAI.ChatCompletionAssistantMessageParam & { content: string | null };

interface Turn {
  readonly reply: Reply;
  readonly tokens: number;
}

export interface Tokens {
  readonly input: number;
  readonly output: number;
}

/** Is told of each request to the model. */
export interface Meter {
  /** Throws to refuse the turn. */
  beginTurn(caller: Caller, estimate: number): Promise<EndTurn>;
}

/** @param outcome `ok`, or an error code. */
export type EndTurn = (outcome: string, used: Tokens) => Promise<void>;

export interface ModelOptions {
  readonly url: string;
  readonly name: string;
  readonly apiKey?: string;
  /** Milliseconds for one turn, with its retries. */
  readonly timeout: number;
  readonly fetch?: (url: string | URL | Request, init?: RequestInit) => Promise<Response>;
  readonly meter?: Meter;
}

export interface TurnRequest {
  readonly messages: Message[];
  readonly tools: OpenAI.ChatCompletionTool[];
  readonly mustAnswer: boolean;
  readonly tokensLeft: number;
}

/** For the limits, before the model has counted, and for a server that never does. */
const BYTES_PER_TOKEN = 4;
/** Text is passed on in pieces this far apart, as each piece is an event in the task's log. */
const EMIT_INTERVAL_MS = 100;

const tokenCounts = z
  .object({ prompt_tokens: z.int().positive(), completion_tokens: z.int().nonnegative() })
  .transform((usage) => ({ input: usage.prompt_tokens, output: usage.completion_tokens }));

const estimate = (bytes: number) => Math.ceil(bytes / BYTES_PER_TOKEN);
const outOfTokens = () =>
  new TercetError(
    'too_large',
    'The assistant has used up its tokens for this task (assistant.perTask.tokens).',
  );

/** A model behind OpenAI's chat completions API. */
export class Model {
  private readonly client: OpenAI;

  constructor(private readonly options: ModelOptions) {
    const { url, apiKey, timeout, fetch } = options;
    this.client = new OpenAI({
      baseURL: url,
      timeout,
      fetch,
      logLevel: 'off',
      // The client insists on a key, and would otherwise take these from the environment and send them to any URL.
      apiKey: apiKey ?? 'none',
      adminAPIKey: null,
      organization: null,
      project: null,
      defaultHeaders: { authorization: apiKey === undefined ? null : `Bearer ${apiKey}` },
    });
  }

  /**
   * One request. The reply's text goes to `ctx.emit` as it comes.
   * @throws TercetError in words for the caller. The server's own words go only to the log.
   */
  async turn(request: TurnRequest, ctx: ToolContext): Promise<Turn> {
    const { name, timeout, meter } = this.options;
    const { messages, tools, mustAnswer, tokensLeft } = request;
    const input = estimate(Buffer.byteLength(JSON.stringify([messages, tools])));
    if (input >= tokensLeft) throw outOfTokens();
    const endTurn = await meter?.beginTurn(ctx.caller, input);

    const stream = this.client.chat.completions.stream(
      {
        model: name,
        messages,
        tools,
        tool_choice: mustAnswer ? 'none' : undefined,
        stream_options: { include_usage: true },
      },
      { signal: ctx.signal },
    );
    const text = batched(ctx.emit.bind(ctx));
    let used: Tokens = { input: 0, output: 0 };
    let outcome = 'ok';
    let timer: NodeJS.Timeout | undefined;
    try {
      const completion = await new Promise<OpenAI.ChatCompletion>((resolve, reject) => {
        const slow = `The assistant's model gave no full answer within ${timeout / 1000} s.`;
        timer = setTimeout(() => reject(new TercetError('timeout', slow)), timeout);
        let bytes = 0;
        let counted: Tokens | undefined;
        stream.on('content', text.add).on('chunk', ({ choices: [choice], usage }) => {
          // Models that reason stream their thoughts in fields of their own, and charge for them.
          bytes += textBytesIn(choice?.delta);
          if (usage) counted = tokenCounts.safeParse(usage).data ?? counted;
          used = counted ?? { input, output: estimate(bytes) };
          if (input + estimate(bytes) > tokensLeft) reject(outOfTokens());
        });
        stream.finalChatCompletion().then(resolve, reject);
      });
      return { reply: replyIn(completion), tokens: used.input + used.output };
    } catch (err) {
      stream.abort();
      const error = explain(err);
      outcome = ctx.signal.aborted ? 'canceled' : error.code;
      ctx.signal.throwIfAborted();
      ctx.log.warn({ err }, error.message);
      throw error;
    } finally {
      clearTimeout(timer);
      text.flush();
      await endTurn?.(outcome, used);
    }
  }
}

function textBytesIn(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value);
  const parts = typeof value === 'object' && value ? Object.values(value) : [];
  return parts.reduce((sum: number, part) => sum + textBytesIn(part), 0);
}

function replyIn({ choices: [choice] }: OpenAI.ChatCompletion): Reply {
  const reason = choice?.finish_reason;
  if (reason === 'length' || reason === 'content_filter')
    throw new ToolError(`The assistant's model broke off its answer (${reason}).`);
  const { content = null, refusal, tool_calls = [] } = choice?.message ?? {};
  // Calls are numbered by the server, so the array may have holes.
  if (tool_calls.length > 0) return { role: 'assistant', content, tool_calls: tool_calls.flat() };
  const answer = refusal ?? content;
  if (!answer?.trim()) throw new ToolError("The assistant's model gave an empty answer.");
  return { role: 'assistant', content: answer };
}

function explain(error: unknown): TercetError {
  if (error instanceof TercetError) return error;
  if (!(error instanceof OpenAI.APIError))
    return new ToolError("The assistant's model sent something that is not a whole chat completion.");
  const status = error.status as number | undefined;
  const problem =
    error instanceof OpenAI.APIConnectionError
      ? 'could not be reached'
      : `answered with ${status ? `HTTP ${status}` : 'an error'}`;
  return new TercetError('tool_unavailable', `The assistant's model ${problem}.`);
}

/** Sends the first piece at once, and joins those that follow closely. */
function batched(send: (text: string) => void) {
  let pending = '';
  let timer: NodeJS.Timeout | undefined;
  const flush = () => {
    clearTimeout(timer);
    timer = undefined;
    if (pending) send(pending);
    pending = '';
  };
  const tick = () => {
    const wasBusy = pending !== '';
    flush();
    if (wasBusy) timer = setTimeout(tick, EMIT_INTERVAL_MS);
  };
  const add = (text: string) => {
    pending += text;
    if (!timer) tick();
  };
  return { add, flush };
}
