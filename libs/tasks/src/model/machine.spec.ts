import fc from 'fast-check';
import { isFinal } from '#core';
import { transition } from './machine.js';
import { initialFields } from './record.js';

const person = { id: 'key:fiona', groups: [], scopes: [] };
const question = { kind: 'form', message: '?', schema: {} };
const error = { code: 'internal', message: 'It broke.' };
const timing = { now: 1000, backoff: 100 };

const fresh = (terms) => ({ id: 't', tool: 'x', caller: person, terms, ...initialFields(0) });

const anyTerms = fc.record({
  replayable: fc.boolean(),
  attempts: fc.integer({ min: 1, max: 3 }),
  timeout: fc.constant(5),
});

/** Every action, with what the model needs to know of it. A start is listed often, so that walks get far. */
const anyAction = (terms) => {
  const start = { type: 'start', terms, claim: { process: 'p', token: 'k', writes: 0 } };
  return fc.constantFrom(
    ...Array(6).fill(start),
    { type: 'hold', approvals: [['group:finance']] },
    { type: 'approve', by: person, last: false },
    { type: 'approve', by: person, last: true },
    { type: 'reject', error, by: person },
    { type: 'release' },
    { type: 'append', entries: [], openSteps: ['pay'] },
    { type: 'append', entries: [{ type: 'step', name: 'pay' }], openSteps: [] },
    { type: 'ask', questions: { a: question, b: question } },
    { type: 'answer', answers: { a: 1 }, declined: [] },
    { type: 'answer', answers: {}, declined: ['b'] },
    { type: 'interrupt', cause: 'error', error },
    { type: 'interrupt', cause: 'timeout' },
    { type: 'interrupt', cause: 'crash' },
    { type: 'interrupt', cause: 'shutdown' },
    { type: 'complete', result: { parts: [] } },
    { type: 'fail', error },
    { type: 'cancel' },
    { type: 'subscribe', shell: 'a2a' },
  );
};

const anyWalk = anyTerms.chain((terms) =>
  fc.tuple(fc.constant(terms), fc.array(anyAction(terms), { minLength: 20, maxLength: 60 })),
);

/** The promises of docs/reference/tasks.md, as a table of its own: the model's next state, or nothing if it refuses. */
function modelStep(model, action, terms) {
  const from = (states, changes) => (states.includes(model.state) ? { ...model, ...changes } : undefined);
  const open = ['awaiting_approval', 'queued', 'running', 'input_required'];
  const failed = (code) => from(['running'], { state: 'failed', code });
  const unanswered = model.asked?.filter(
    (key) => !(key in (action.answers ?? {})) && !action.declined?.includes(key),
  );
  const failures = model.failures + (['error', 'timeout'].includes(action.cause) ? 1 : 0);

  const interrupt = () => {
    if (model.inStep) return failed('outcome_unknown');
    if (!terms.replayable) return failed(action.cause === 'error' ? 'internal' : 'outcome_unknown');
    if (failures >= terms.attempts) return failed(action.cause === 'error' ? 'internal' : 'timeout');
    return from(['running'], { state: 'queued', failures });
  };
  return {
    start: () => from(['queued'], { state: 'running' }),
    hold: () => from(['queued', 'running'], { state: 'awaiting_approval' }),
    approve: () => from(['awaiting_approval'], action.last ? { state: 'queued' } : {}),
    reject: () => from(['awaiting_approval', 'queued'], { state: 'rejected', code: 'internal' }),
    release: () => from(['running'], { state: 'queued' }),
    append: () => from(['running'], { inStep: action.openSteps.length > 0 }),
    ask: () =>
      model.inStep || !terms.replayable
        ? failed('outcome_unknown')
        : from(['running'], { state: 'input_required', asked: ['a', 'b'] }),
    answer: () => from(['input_required'], unanswered?.length ? { asked: unanswered } : { state: 'queued' }),
    interrupt,
    complete: () => from(['running'], { state: 'completed' }),
    fail: () => from(open, { state: 'failed', code: 'internal' }),
    cancel: () => from(open, { state: 'canceled', code: 'canceled' }),
    subscribe: () => from(open, {}),
  }[action.type]();
}

test('any walk agrees with the model, and reaches a final state at most once', () => {
  const seen = new Set();
  const walk = ([terms, actions]) => {
    let task = fresh(terms);
    let model = { state: 'queued', failures: 0 };
    const log = [];
    for (const action of actions) {
      const next = transition(task, action, timing);
      const expected = modelStep(model, action, terms);
      expect(next !== undefined).toBe(expected !== undefined);
      if (!next) continue;
      [task, model] = [next.record, expected];
      log.push(...next.entries);
      seen.add(`${task.state} ${task.error?.code}`);

      expect([task.state, task.error?.code]).toEqual([model.state, model.code]);
      expect(task.claim !== undefined).toBe(task.state === 'running');
      expect(task.questions && Object.keys(task.questions)).toEqual(
        task.state === 'input_required' ? model.asked : undefined,
      );
    }
    const finals = log.filter(({ state }) => isFinal(state));
    expect(finals).toEqual(isFinal(task.state) ? [log.at(-1)] : []);
  };
  fc.assert(fc.property(anyWalk, walk), { seed: 3, numRuns: 1000 });
  // Or the walks above would prove little: four open states, and six ways to end.
  expect(seen.size).toBe(10);
});

describe('a replayable task', () => {
  const terms = { replayable: true, attempts: 4, timeout: 5 };
  const start = { type: 'start', terms, claim: { process: 'p', token: 'k', writes: 0 } };
  const after = (...interruptions) =>
    interruptions
      .flatMap((interruption) => [start, { type: 'interrupt', ...interruption }])
      .reduce((task, action) => transition(task, action, timing).record, fresh(terms));

  test('waits twice as long before each retry', () => {
    const failure = { cause: 'error', error };
    const waits = [1, 2, 3].map((count) => after(...Array(count).fill(failure)).notBefore - timing.now);
    expect(waits).toEqual([100, 200, 400]);
  });

  test('spends no attempt, and waits for nothing, when it is handed back', () => {
    const task = after(...Array(20).fill({ cause: 'shutdown' }));
    expect([task.state, task.failures, task.notBefore]).toEqual(['queued', 0, undefined]);
  });

  test('fails once it has gone down with ten processes', () => {
    expect(after(...Array(9).fill({ cause: 'crash' })).state).toBe('queued');
    expect(after(...Array(10).fill({ cause: 'crash' })).error.code).toBe('crashed');
  });
});

test('a suspended task always has a way to wake, misses no signal, and as an undo never fails', () => {
  const terms = { replayable: true, attempts: 2, timeout: 5 };
  const waits = fc
    .constantFrom('suspend', 'suspend', 'signal', 'wake', 'timer', 'resume')
    .map((type) => ({ type }));
  const walk = fc.array(fc.oneof(anyAction(terms), waits), { minLength: 20, maxLength: 60 });
  const holds = (undoOf, actions) => {
    let task = { ...fresh(terms), undoOf };
    let [wakeups, isMissed] = [undefined, false];
    for (const action of actions) {
      const given =
        action.type === 'suspend' ? { ...action, waiting: { for: 'sleep' }, wakeAt: 5000, wakeups } : action;
      const next = transition(task, given, timing)?.record;
      if (!next) continue;
      task = next;
      if (action.type === 'start') [wakeups, isMissed] = [task.wakeups, false];
      isMissed ||= ['signal', 'wake'].includes(action.type);
      const isSuspended = task.state === 'running' && !task.claim;
      expect(task.wakeAt !== undefined).toBe(isSuspended && task.waiting.for !== 'operator');
      expect(task.wakeAt !== undefined && isMissed).toBe(false);
      expect(undoOf ? ['failed', 'rejected'].includes(task.state) : task.waiting?.for === 'operator').toBe(
        false,
      );
    }
  };
  fc.assert(fc.property(fc.constantFrom(undefined, 'other'), walk, holds), { seed: 1, numRuns: 200 });
});
