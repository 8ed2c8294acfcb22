import { getHeapStatistics } from 'node:v8';
import { StreamableFile } from '@nestjs/common';
import { isObservable } from 'rxjs';
import type { Entry } from '../catalog/entry.js';
import { describeIssues } from '../errors.js';
import type { Schema } from '../schema/schema.js';
import type { Call } from './call.js';
import type { CallIdentity, ToolContext } from './context.js';
import { runEnhancers, runGuards } from './enhancers.js';
import type { Execution, Next, Stage, StageOptions } from './execution.js';
import { guardReentry, recheckInput, reportUnfinishedWrite, runMiddleware } from './middleware.js';
import { Content, isThenable, lastValueOf, needsFile, ToolResult } from './result.js';

/**
 * Execution happens on every run, in whichever process has it. The first stage is the outermost: the input goes
 * down the list to `callHandler`, and the result comes back up.
 */
const EXECUTION: readonly Stage[] = [
  serializeResult,
  // The rest cost nothing for a tool that has no middleware and none of Nest's enhancers.
  runGuards,
  reportUnfinishedWrite,
  runMiddleware,
  runEnhancers,
  recheckInput,
  guardReentry,
];

const UNDO: readonly Stage[] = [runMiddleware, runEnhancers, recheckInput];

export interface ExecutorOptions extends Pick<
  StageOptions,
  'catalog' | 'beforeReentry' | 'afterGuards' | 'keepFiles'
> {
  readonly maxResultBytes: number;
}

interface Chain {
  readonly first: Next;
  readonly isWrapped: boolean;
}

/** The only caller of users' handlers, `complete` functions, middleware and `onAbandon`. */
export class Executor {
  private readonly chains = new WeakMap<Entry, Chain>();

  constructor(private readonly options: ExecutorOptions) {}

  /** Gives no promise if the handler gave none, which spares a quick call several turns of the microtask queue. */
  execute(call: Call, ctx: ToolContext): ToolResult | Promise<ToolResult> {
    const { first } = this.chainOf(call.entry);
    return first({ call, ctx, input: call.input }) as ToolResult | Promise<ToolResult>;
  }

  /** Whether middleware or an interceptor may enter the handler more than once in a run. */
  mayReenter(entry: Entry): boolean {
    return entry.info.effect !== 'write' && this.chainOf(entry).isWrapped;
  }

  /** Whether none of the user's code runs for it, but only our own that passes a call on, one step at a time. */
  isPlainProxy(entry: Entry): boolean {
    return entry.info.mounted !== undefined && !this.chainOf(entry).isWrapped;
  }

  /**
   * Enters a tool for the sake of its undos: with its middleware and interceptors, and without its guards.
   * @param inside Runs where the handler would, and is given the way to start that.
   */
  async executeUndo(
    call: Call,
    ctx: ToolContext,
    inside: (handler: () => unknown) => unknown,
  ): Promise<void> {
    await this.compose(call.entry, UNDO, (execution) => inside(() => callHandler(execution)))({
      call,
      ctx,
      input: call.input,
    });
  }

  async abandon({ onAbandon }: Entry, steps: readonly unknown[], call: CallIdentity): Promise<void> {
    await onAbandon?.(steps, call);
  }

  private chainOf(entry: Entry): Chain {
    let chain = this.chains.get(entry);
    if (!chain) {
      const isWrapped = this.options.catalog.isWrapped(entry);
      this.chains.set(entry, (chain = { first: this.compose(entry, EXECUTION, callHandler), isWrapped }));
    }
    return chain;
  }

  private compose(entry: Entry, stages: readonly Stage[], last: Next): Next {
    const { catalog } = this.options;
    const options = {
      ...this.options,
      entry,
      middleware: catalog.middlewareFor(entry),
      isWrapped: catalog.isWrapped(entry),
    };
    return stages.reduceRight<Next>((next, stage) => stage(next, options), last);
  }
}

function callHandler({ call, input, ctx, invoke }: Execution): unknown {
  return invoke ? invoke(input) : call.entry.handler(input, ctx);
}

/** Encodes what was returned, stores its large files, and holds it to the tool's `output` and to `limits.result`. */
function serializeResult(next: Next, { entry, maxResultBytes, keepFiles }: StageOptions): Next {
  const { info, output, render } = entry;
  // A task_* tool passes on a result that was already within the limit, with a little around it.
  const limit = info.builtin ? Infinity : maxResultBytes;
  const check = (result: ToolResult) => {
    if (!output) return offHeap(result.checkSize(limit));
    return checkOutput(result, output, entry).then((checked) => offHeap(checked.checkSize(limit)));
  };
  const serialize = (returned: unknown, ctx: ToolContext): ToolResult | Promise<ToolResult> => {
    if (isThenable(returned) || isObservable(returned)) {
      const value = isObservable(returned) ? lastValueOf(returned) : returned;
      return Promise.resolve(value).then((settled) => serialize(settled, ctx));
    }
    const given = returned instanceof StreamableFile ? asContent(returned) : returned;
    const result = ToolResult.withStreams(render ? render(given) : given);
    if (result.parts.length === 0 || info.builtin) return check(result);
    const parts = result.partsWithin(limit);
    if (!parts.some(needsFile)) return check(result);
    return keepFiles(ctx, parts).then((kept) => check(new ToolResult(result.json, kept)));
  };
  return (execution) => serialize(next(execution), execution.ctx);
}

/** What a controller returns for a download. */
function asContent(file: StreamableFile): Content {
  const { type, disposition = '' } = file.getHeaders();
  const name = /filename="?([^";]+)/.exec(String(disposition))?.[1];
  return Content.file(file.getStream(), { mediaType: type, name });
}

/** Node keeps a string outside V8's heap if it decodes a megabyte or more of it, from one of V8's own encodings. */
const MIN_OFF_HEAP_LENGTH = 2 * 2 ** 20;

/**
 * The same result, but no longer on the heap if it is large and the heap is filling. Nothing says how large results will
 * be until they are there, and those of all running calls may come at once, and then wait their turn to be saved or sent.
 */
function offHeap(result: ToolResult): ToolResult {
  const { json, parts, mcp } = result;
  if (json === undefined || json.length < MIN_OFF_HEAP_LENGTH) return result;
  const heap = getHeapStatistics();
  if (heap.used_heap_size < heap.heap_size_limit / 4) return result;
  const encoding = Buffer.byteLength(json) === json.length ? 'latin1' : 'utf16le';
  return new ToolResult(Buffer.from(json, encoding).toString(encoding), parts, mcp);
}

/**
 * A result that breaks the tool's `output` is the author's mistake, so only the log says how.
 * An upstream is the judge of its own results, and has done the work by now, so those are passed on regardless.
 */
async function checkOutput(
  result: ToolResult,
  output: Schema,
  { info, enhancers }: Entry,
): Promise<ToolResult> {
  const checked = await output.check(result.value, enhancers?.hasSerializer);
  const { json, parts, mcp } = result;
  if (info.mounted)
    return checked.issues ? new ToolResult(json, parts, { ...mcp, missesOutput: true }) : result;
  if (!checked.issues) return new ToolResult(ToolResult.from(checked.value).json, parts);
  throw new Error(
    `"${info.name}" returned a result that its output forbids. ${describeIssues(checked.issues)}.`,
  );
}
