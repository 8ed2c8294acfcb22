import { isSettled, ToolResult, type Call, type Outcome } from '#core';
import { createOrFind, draftOf, taskIdFor } from './draft.js';
import type { Ending } from './machine.js';
import { isOutage } from './outage.js';
import type { TaskRecord } from './record.js';
import { restore } from './results.js';
import { Run } from './run.js';
import type { Services } from './services.js';
import { outcomeOf, summaryOf } from './snapshot.js';
import { waitFor } from './watch.js';

/** A run that ends right at the deadline is still worth answering with its result. */
const LEAST_WAIT_FOR_SAVE = 1000;
/** A store that is up answers within this. */
const STORE_VERDICT = 2000;

/** Decides where a call runs and when it is stored, and gives its caller a result or a task in good time. */
export function execute(services: Services, call: Call): Promise<Outcome> {
  const { entry, request } = call;
  const { info } = entry;
  if (info.builtin) return runBuiltin(services, call);

  const wait = request.wait ?? (info.slow ? 0 : services.settings.wait);
  if (info.slow || call.approvals.length > 0 || entry.concurrency) return enqueue(services, call, wait);

  const hasIdentity = call.idempotencyKey !== undefined || call.nesting !== undefined;
  if (request.record || (hasIdentity && info.effect === 'write')) return storeThenRun(services, call, wait);
  return runThenAdopt(services, call, wait);
}

/** A `task_*` tool never becomes a task, and its value has the same shape whatever parts come with it. */
async function runBuiltin(services: Services, call: Call): Promise<Outcome> {
  const run = new Run(call, services);
  run.start();
  const ending = await run.ended;
  if (ending.type !== 'complete') return unstored(ending);
  return { type: 'result', result: new ToolResult(ending.result.json, ending.result.parts, true) };
}

async function enqueue(services: Services, call: Call, wait: number): Promise<Outcome> {
  const deadline = performance.now() + wait;
  const draft = draftOf(call, taskIdFor(call, services.salt), services);
  const { approvals } = call;
  const mayStartNow = approvals.length === 0 && !call.entry.concurrency && !call.nesting;
  const taken = mayStartNow ? await services.takeNew(call, draft) : undefined;
  if (taken?.isNew && wait === 0) return { type: 'task', task: summaryOf(taken.task), uneventful: true };
  if (taken) return settledBy(deadline, services, taken.task);
  const { value } = await createOrFind(services, draft, [
    approvals.length > 0 ? { type: 'hold', approvals } : { type: 'enqueue' },
  ]);
  return settledBy(deadline, services, value);
}

async function storeThenRun(services: Services, call: Call, wait: number): Promise<Outcome> {
  const deadline = performance.now() + wait;
  const run = new Run(call, services);
  let task: TaskRecord;
  try {
    task = await run.store({ outlastOutage: false });
  } catch (error) {
    if (isOutage(error)) services.runs.inDoubt = true;
    throw error;
  }
  if (!run.journal.holdsClaim) return settledBy(deadline, services, task);
  await attend(run, wait);
  const outcome = await stored(run, task, deadline);
  const uneventful = outcome.type === 'result' && outcome.task?.cursor === task.cursor + 1;
  return uneventful ? { uneventful, ...outcome } : outcome;
}

async function runThenAdopt(services: Services, call: Call, wait: number): Promise<Outcome> {
  const deadline = performance.now() + wait;
  const run = new Run(call, services);
  const attending = attend(run, wait);
  if (attending) await attending;
  if (run.ending && run.ending.type !== 'ask' && !run.storing) return unstored(run.ending);

  // Only the task has what was emitted, so a run that ended right after must not outrun its storing.
  if (run.storing && call.request.detachOnOutput)
    await patiently(
      run.storing.catch(() => undefined),
      STORE_VERDICT,
    );

  // While the store is down or the caller's quota is full, the call keeps its connection and ends on it.
  const answered = run.ended.then((ending) => (ending.type === 'ask' ? run.store() : undefined));
  const adopted = run.store().catch(() => answered);
  const task = await Promise.race([answered, adopted]);
  const known = task ?? run.journal.task;
  return known ? stored(run, known, deadline) : unstored(await run.ended);
}

/** Starts a run, and waits until it ends, detaches or has had `wait` ms. One that ends at once needs no promise. */
function attend(run: Run, wait: number): Promise<void> | undefined {
  const handler = { detached: false };
  // V8 puts a function that is written straight into a property in old space, where it would keep the whole request alive.
  const detach = () => (handler.detached = true);
  run.onDetach = detach;
  run.start();
  if (run.ending) return undefined;

  return new Promise((resolve) => {
    const leave = () => {
      clearTimeout(timer);
      run.armTimeout();
      resolve();
    };
    const timer = setTimeout(leave, handler.detached ? 0 : wait);
    if (run.call.entry.timeout < wait) run.armTimeout();
    run.onDetach = leave;
    void run.ended.then(leave);
  });
}

function unstored(ending: Ending): Outcome {
  if (ending.type === 'complete') return { type: 'result', result: restore(ending.result) };
  if (ending.type === 'fail') return { type: 'failure', error: ending.error };
  throw new Error(`A call that is not stored cannot end in "${ending.type}".`);
}

/** The outcome of a call that runs here as a task. */
async function stored(run: Run, created: TaskRecord, deadline: number): Promise<Outcome> {
  run.listen = undefined;
  const { services, ending, saved } = run;
  if (!ending) return { type: 'task', task: summaryOf(run.journal.task ?? created) };

  await patiently(saved, Math.max(deadline - performance.now(), LEAST_WAIT_FOR_SAVE));
  const task = run.journal.task ?? created;
  if (task.state === 'completed' && ending.type === 'complete')
    return outcomeOf(services, task, ending.result);
  return settledBy(deadline, services, task);
}

function patiently(work: Promise<unknown> | undefined, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void Promise.resolve(work).then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Waits for a stored task until the deadline. It exists, so an outage now must not keep its id from the caller. */
async function settledBy(deadline: number, services: Services, known: TaskRecord): Promise<Outcome> {
  const ms = deadline - performance.now();
  let task = known;
  try {
    if (ms > 0 && !isSettled(task.state))
      task = await waitFor(services, task.id, ({ state }) => isSettled(state), {
        ms,
        signal: services.runs.leaving,
      });
  } catch (error) {
    if (!isOutage(error)) throw error;
  }
  return outcomeOf(services, task);
}
