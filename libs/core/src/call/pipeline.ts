import { randomUUID } from 'node:crypto';
import { isAnonymous, type Caller } from '../caller.js';
import { callerTools, useProblem, type Catalog } from '../catalog/catalog.js';
import { NO_SUCH_TOOL, type Entry } from '../catalog/entry.js';
import type { LimitedRule, Rule } from '../catalog/rule.js';
import type { ToolInfo } from '../catalog/tool.js';
import type { Attempt, View } from '../catalog/whitelist.js';
import { invalidInput, TercetError } from '../errors.js';
import { copyJson } from '../json.js';
import { didYouMean, quote } from '../did-you-mean.js';
import type { Observer } from '../ports/observer.js';
import type { Tracer } from '../ports/tracer.js';
import { repairInput } from '../schema/repair.js';
import type { Checked } from '../schema/schema.js';
import type { Call, CallRequest, Origin, Outcome, Parent } from './call.js';

/**
 * Admission happens once, where a call arrives. Each stage refuses the call by throwing, or passes it to `next`.
 * After the last comes `dispatch`, which runs the call here, or stores and queues it.
 */
const ADMISSION: readonly Stage[] = [
  trace,
  observe,
  checkWhitelist,
  spendRateLimits,
  validateInput,
  checkConditions,
  spendConditionalLimits,
  deriveIdempotencyKey,
  joinConversation,
  runGuards,
];

type Next = (call: Call) => Promise<Outcome>;

/** Called once, at the start. A stage that is not configured returns `next` itself, and so costs nothing. */
type Stage = (next: Next, options: PipelineOptions) => Next;

export interface PipelineOptions {
  readonly catalog: Catalog;
  readonly observer: Observer;
  readonly tracer?: Tracer;
  /** Spends one call under each rule that has a limit, or fails with `rate_limited` and gives back what was `paid`. */
  readonly limit: (
    caller: Caller,
    rules: readonly LimitedRule[],
    paid?: readonly LimitedRule[],
  ) => Promise<void> | undefined;
  /** Whether a call's idempotency key has a task already. */
  readonly isStored: (call: Call) => Promise<boolean>;
  /** `limits.depth` */
  readonly maxDepth: number;
  readonly dispatch: Next;
}

const MAX_KEY_LENGTH = 512;
const MAX_CONVERSATION_ID_LENGTH = 512;
const MAX_CALL_DEPTH = 8;

/** The one way to a tool, for every shell and for `ctx.call`. */
export class Pipeline {
  private readonly first: Next;

  constructor(private readonly options: PipelineOptions) {
    this.first = ADMISSION.reduceRight((next, stage) => stage(next, options), options.dispatch);
  }

  /** @throws TercetError if the call is refused. A tool's own failure is an outcome. */
  admit(origin: Origin, request: CallRequest, parent?: Parent): Promise<Outcome> {
    const named = this.options.catalog.entries.get(request.tool);
    const entry =
      (request.complete === undefined ? named : named?.completions?.get(request.complete)) ?? NO_SUCH_TOOL;
    return this.first({
      origin,
      request,
      parent,
      entry,
      input: undefined,
      metConditions: [],
      approvals: [],
      idempotencyKey: undefined,
      guarded: undefined,
    });
  }
}

function trace(next: Next, { tracer }: PipelineOptions): Next {
  return tracer ? (call) => tracer.trace('call', call, () => next(call)) : next;
}

/** Reports every call to metrics and audit, refused ones too. */
function observe(next: Next, { observer }: PipelineOptions): Next {
  return async (call) => {
    const started = performance.now();
    let label = 'internal';
    let taskId: string | undefined;
    try {
      const outcome = await next(call);
      label = outcome.type === 'failure' ? outcome.error.code : outcome.type === 'task' ? 'task' : 'ok';
      taskId = outcome.task?.id;
      return outcome;
    } catch (error) {
      if (error instanceof TercetError) label = error.code;
      throw error;
    } finally {
      const { origin, request, entry } = call;
      const exists = entry !== NO_SUCH_TOOL;
      observer.observe({
        event: request.complete === undefined ? 'call' : 'completion',
        outcome: label,
        denied: label === 'unknown_tool' && exists && entry.info.kind === (request.kind ?? 'tool'),
        caller: origin.caller,
        shell: origin.shell,
        address: origin.address,
        tool: exists ? request.tool : undefined,
        requested: exists ? undefined : request.tool.slice(0, 128),
        requestId: origin.requestId,
        taskId,
        durationMs: performance.now() - started,
      });
    }
  };
}

/** A tool that is not the caller's must look exactly like one that does not exist, hint included. */
function checkWhitelist(next: Next, { catalog }: PipelineOptions): Next {
  return (call) => {
    const { origin, request, entry, parent } = call;
    const { tool, kind = 'tool' } = request;
    if (parent?.entry) {
      if (parent.depth > MAX_CALL_DEPTH)
        throw new Error(
          `"${parent.entry.info.name}" calls ${quote(tool)} more than ${MAX_CALL_DEPTH} calls deep.`,
        );
      (parent.asCaller ? checkCallerTool : checkUse)(parent.entry, call, catalog);
    } else if (entry.info.kind !== kind || !isVisible(origin, entry, catalog)) {
      if (entry === NO_SUCH_TOOL && catalog.isAwaitedBy(origin, tool)) throw notYetMounted(tool);
      throw unknownTool(request, viewOf(origin, catalog)[`${kind}s`]);
    }
    return next(call);
  };
}

/** What a caller may use on a shell, and at an endpoint if they came through one. */
export function viewOf({ caller, shell, endpoint }: Origin, { whitelist, endpoints }: Catalog): View {
  const view = whitelist.visibleTo(caller, shell);
  return endpoint === undefined ? view : endpoints.narrow(view, endpoint);
}

function isVisible(origin: Origin, entry: Entry, catalog: Catalog): boolean {
  if (!catalog.whitelist.allows(origin.caller, origin.shell, entry)) return false;
  return origin.endpoint === undefined || viewOf(origin, catalog).find(entry.info.name) !== undefined;
}

function unknownTool({ tool, kind = 'tool' }: CallRequest, known: readonly ToolInfo[]): TercetError {
  const names = known.map(({ name }) => name);
  return new TercetError('unknown_tool', `There is no ${kind} ${quote(tool)}.${didYouMean(tool, names)}`);
}

function notYetMounted(tool: string): TercetError {
  const message = `The upstream of ${quote(tool)} has not answered yet, so nothing ran. Try again shortly.`;
  return new TercetError('tool_unavailable', message, { retryAfterMs: 1000 });
}

/** For `ctx.call`, the calling tool's `uses` is the whitelist. A mistake is the author's, so only the log names it. */
function checkUse(user: Entry, { request, entry }: Call, { entries, isAwaited }: Catalog): void {
  const calls = `"${user.info.name}" calls ${quote(request.tool)}`;
  if (!user.uses.includes(request.tool))
    throw new Error(`${calls}, which is not in its "uses". Add it there.`);
  if (entry === NO_SUCH_TOOL && isAwaited(request.tool)) throw notYetMounted(request.tool);
  const problem = entry === NO_SUCH_TOOL ? 'is not available now.' : useProblem(user, entry, entries);
  if (problem) throw new Error(`${calls}, which ${problem}`);
}

function checkCallerTool(user: Entry, { origin, request, entry }: Call, catalog: Catalog): void {
  const tools = callerTools(user, viewOf(origin, catalog), catalog);
  if (tools.includes(entry.info)) return;
  if (entry === NO_SUCH_TOOL && catalog.isAwaitedBy(origin, request.tool)) throw notYetMounted(request.tool);
  throw unknownTool(request, tools);
}

/** Whether a tool makes the call on its own authority, by a list in `uses`. The caller has paid for the call that makes it. */
function isGrantedByUses({ parent }: Pick<Call, 'parent'>): boolean {
  return parent !== undefined && !parent.asCaller;
}

function spendRateLimits(next: Next, { catalog, limit }: PipelineOptions): Next {
  return (call) => {
    if (isGrantedByUses(call)) return next(call);
    const pending = limit(call.origin.caller, limitedRules(call, catalog, isUnconditional));
    return pending ? pending.then(() => next(call)) : next(call);
  };
}

const isUnconditional = ({ when }: Rule) => when === undefined;
const completionRules = new WeakMap<Rule, LimitedRule>();

/** Completions have an allowance of their own, so that typing does not use up the caller's calls. */
function limitedRules(call: Call, { whitelist }: Catalog, counts: (rule: Rule) => boolean): LimitedRule[] {
  const rules = whitelist.rulesFor(call.origin.caller, call.request.tool).filter(counts);
  if (!call.entry.isCompletion) return rules;
  return rules.map((rule) => {
    const copy = completionRules.get(rule) ?? { ...rule, allowance: 'completion' };
    completionRules.set(rule, copy);
    return copy;
  });
}

function validateInput(next: Next, { maxDepth }: PipelineOptions): Next {
  const check = (call: Call, then: (call: Call, checked: Checked) => Promise<Outcome>) => {
    // The check and the handler may alter their input, and a task must keep it as it came.
    const { input } = call.entry;
    const given = call.request.input ?? {};
    const checked = input.check(input.copiesValue ? given : copyJson(given));
    return checked instanceof Promise ? checked.then((done) => then(call, done)) : then(call, checked);
  };
  const accept = (call: Call, checked: Checked) => {
    if (checked.issues) throw invalidInput(`input for "${call.request.tool}"`, checked.issues);
    call.input = checked.value;
    return next(call);
  };
  const acceptOrRepair = (call: Call, checked: Checked) => {
    const { request, entry } = call;
    const input = checked.issues ? repairFor(entry, request.input, maxDepth) : request.input;
    if (input === request.input) return accept(call, checked);
    // From here on it is as if the caller had sent this: it is stored, approved, compared and replayed.
    call.request = { ...request, input };
    return check(call, accept);
  };
  return (call) => check(call, acceptOrRepair);
}

/** What is checked in place of an input that failed its check: the same input, if nothing can be repaired. */
export function repairFor(entry: Entry, input: CallRequest['input'], maxDepth: number): CallRequest['input'] {
  if (entry.strict) return input;
  // In a tool that changes something, null might mean "clear this field".
  const dropsNulls = entry.strict === false || entry.info.effect === 'read';
  return repairInput(input, entry.input, { dropsNulls, maxDepth });
}

/** Finds which rules count for this input, and so who must approve. */
function checkConditions(next: Next, { catalog }: PipelineOptions): Next {
  return (call) => {
    const { info, isCompletion } = call.entry;
    if (info.builtin) return next(call);
    const { whitelist } = catalog;
    call.metConditions = whitelist.checkConditions(attemptOf(call), call.input);
    if (!isCompletion)
      call.approvals = whitelist.approvalsFor(call.origin.caller, info.name, call.metConditions);
    return next(call);
  };
}

/** A call as the whitelist is asked about it. */
export function attemptOf(call: Call): Attempt {
  const { origin, entry } = call;
  return { caller: origin.caller, entry, shell: isGrantedByUses(call) ? undefined : origin.shell };
}

function spendConditionalLimits(next: Next, { catalog, limit }: PipelineOptions): Next {
  return (call) => {
    const { metConditions } = call;
    if (isGrantedByUses(call) || metConditions.length === 0) return next(call);
    const met = limitedRules(call, catalog, ({ when }) => when !== undefined && metConditions.includes(when));
    const pending = met.some(({ rateLimit }) => rateLimit)
      ? limit(call.origin.caller, met, limitedRules(call, catalog, isUnconditional))
      : undefined;
    return pending ? pending.then(() => next(call)) : next(call);
  };
}

/** Anonymous callers get no key: they share one identity, so one's key could find the task of another. */
function deriveIdempotencyKey(next: Next): Next {
  return (call) => {
    const { origin, request, entry } = call;
    if ((entry.idempotencyKey || request.idempotencyKey) && !isAnonymous(origin.caller)) {
      call.idempotencyKey = entry.idempotencyKey
        ? `tool ${entry.info.name} ${entry.idempotencyKey(call.input)}`
        : callerKey(checkKeyLength(request.idempotencyKey));
    }
    return next(call);
  };
}

/** A conversation is the tasks of one context, so each of its calls is stored. */
function joinConversation(next: Next): Next {
  return (call) => {
    const { request, entry, parent } = call;
    if (!entry.conversationId) return next(call);
    const given = entry.conversationId(call.input);
    if (given !== undefined && parent)
      throw new TercetError('unsupported', 'A call that another tool makes cannot join a conversation.');
    if (given === '' || (given?.length ?? 0) > MAX_CONVERSATION_ID_LENGTH) {
      const message = `A conversation's id must have 1 to ${MAX_CONVERSATION_ID_LENGTH} characters.`;
      throw new TercetError('invalid_input', message);
    }
    if (!parent)
      call.request = { ...request, record: true, contextId: given ?? request.contextId ?? randomUUID() };
    return next(call);
  };
}

/** Nest's guards. One that looks at the data may deny a repeat because the first call worked, so a repeat gets that task. */
function runGuards(next: Next, { isStored }: PipelineOptions): Next {
  return (call) => {
    const { enhancers } = call.entry;
    if (!enhancers || enhancers.guards === 'none') return next(call);
    const orRepeat = async (error: unknown) => {
      if (call.idempotencyKey === undefined || !(await isStored(call))) throw error;
      return next(call);
    };
    return enhancers.guard(call).then(() => next(call), orRepeat);
  };
}

function checkKeyLength(key = ''): string {
  if (key.length <= MAX_KEY_LENGTH) return key;
  throw new TercetError(
    'invalid_request',
    `An idempotency key may have at most ${MAX_KEY_LENGTH} characters.`,
  );
}

/** Keeps the keys that callers choose apart from those that tools derive. */
export function callerKey(key: string): string {
  return `caller ${key}`;
}
