import { attemptOf, checkChanged, decodeJson, describeIssues, TercetError } from '#core';
import type { Call, Caller, CallRequest, Catalog, Entry } from '#core';
import { sleep, type Clock } from '../clock.js';
import { heldInputIn, holdFor, missingApprovals, requiredApprovals, shown } from '../model/approvals.js';
import { sensitiveFieldsOf, type LogEntry } from '../model/log.js';
import { amend, toCaller, type TaskRecord } from '../model/record.js';
import { History } from '../run/history.js';
import type { Run } from '../run/run.js';
import { handled } from '../run/steps.js';
import { callIn } from '../store/factory.js';
import { isOutage } from '../store/outage.js';
import { SMALL_PAGE_BYTES, type TaskRepository } from '../store/repository.js';

export interface LoadOptions {
  readonly catalog: Catalog;
  readonly clock: Clock;
}

/** A call as a worker runs it: with what its task keeps, and nothing of the request that made it. `load` adds the input and approvals. */
export function callOf(task: TaskRecord, entry: Entry): Call {
  const { id, tool, caller, shell, endpoint, requestId, abilities, traceparent, parent } = task;
  return {
    origin: { caller: toCaller(caller), shell, endpoint, requestId },
    request: { tool, input: undefined, message: undefined, abilities, traceparent },
    parent: parent && { ...parent, childId: id },
    entry,
    input: undefined,
    metConditions: [],
    approvals: [],
    approvedBy: task.approvedBy?.map(toCaller),
  };
}

/** A small log is asked for now, so that it travels with the claim. A large one may be what crashes the process. */
export function logReader(tasks: TaskRepository, task: TaskRecord): () => Promise<LogEntry[]> {
  const read = () => tasks.log(task.id, 0, task.cursor);
  if (task.bytes > SMALL_PAGE_BYTES) return read;
  const log = handled(read());
  return () => log;
}

/**
 * Reads a claimed task's log, and checks its input, conditions and approvals as the tool and the whitelist are today.
 * @param callerToday The task's caller under today's credentials. The conditions must hold for both.
 */
export async function load(
  run: Run,
  task: TaskRecord,
  readLog: () => Promise<LogEntry[]>,
  callerToday: Caller,
  options: LoadOptions,
): Promise<History> {
  const { catalog } = options;
  const { call } = run;
  const log = await readLog().catch((error: unknown) => {
    if (isOutage(error)) run.endAndThrow({ type: 'release' });
    throw error;
  });
  const { input: sent, message } = callIn(task, log);
  // Only middleware and pipes need the input as it was sent, and it may be large.
  const input = catalog.isWrapped(call.entry) ? decodeJson(sent) : undefined;
  Object.assign(call.request, { input, message } satisfies Partial<CallRequest>);
  call.input = await check(call.entry, sent);

  if (task.heldInput !== undefined) call.input = await asApproved(call, task, log, options);
  // What was done is undone, whatever its caller may do today.
  if (!task.undoOf) checkRules(run, task, callerToday, catalog);
  call.guarded = log.findLast((entry) => entry.type === 'guards');
  for (const entry of log)
    if (entry.type === 'expect')
      run.maskInLogs(sensitiveFieldsOf(entry), { callbackToken: entry.callbackToken });
  return new History(log, options.clock);
}

function checkRules(run: Run, task: TaskRecord, callerToday: Caller, catalog: Catalog): void {
  const { call } = run;
  const met = [call.origin.caller, callerToday].flatMap((caller) =>
    catalog.whitelist.checkConditions({ ...attemptOf(call), caller }, call.input),
  );
  call.metConditions = [...new Set(met)];
  const judged = amend(task, { metConditions: call.metConditions });
  call.approvals = requiredApprovals(catalog, judged);
  const missing = missingApprovals(catalog, judged);
  if (missing.length > 0 || task.heldInput !== undefined) {
    const hold = holdFor(call);
    if (missing.length > 0 || hold.digest !== task.heldInput) run.endAndThrow(hold);
  }
}

async function check({ info, input }: Entry, sent: string): Promise<unknown> {
  const checked = await input.check(decodeJson(sent));
  if (!checked.issues) return checked.value;
  throw new TercetError(
    'invalid_input',
    `"${info.name}" no longer accepts this input. ${describeIssues(checked.issues)}.`,
  );
}

/**
 * A default such as a random id or the time is new at every check, so asking for approval again would never end.
 * Such fields get the values that were approved. Any other change is left, and the call is held again.
 */
async function asApproved(
  { entry, input }: Call,
  task: TaskRecord,
  log: readonly LogEntry[],
  { clock }: LoadOptions,
): Promise<unknown> {
  const [now, approved] = [shown(input), heldInputIn(log)];
  if (now.digest === task.heldInput || approved === undefined) return input;
  const sent = callIn(task, log).input;
  // So that a default of the current time differs between the two checks.
  await sleep(clock, 2);
  const varies = task.heldAgain === true || shown(await check(entry, sent)).digest !== now.digest;
  const restored = varies ? await checkChanged(entry, decodeJson(sent), now.input, approved) : undefined;
  return restored && !restored.issues ? restored.value : input;
}
