import { z } from 'zod';
import { isFinal, ToolError } from '#core';
import { Cluster, tool } from '../fixtures/cluster.js';

const QUESTION = { message: 'Sure?', schema: { type: 'object' } };
const SLOTS = 2;
const STORED_BYTES = 20_480;
const SETTINGS = {
  tasks: { concurrency: SLOTS, wait: '1s', backoff: '100ms', drain: '2s' },
  limits: { storedBytes: `${STORED_BYTES}B`, unfinishedTasks: 6 },
};
export const TOOLS = ['pay', 'send', 'write', 'limited', 'parent', 'keyed', 'held', 'large', 'booking'];
const SLEEP_MS = 60_000;

/** The simulation that is under way. Tools are defined once, as that costs more than a history does. */
let current;

/** Version 2 renames a step, declares an idempotent tool a write, changes a default, and shuts out a caller. */
const toolsOf = (version) => [
  tool({ name: 'pay', slow: true, resumable: true }, async ({ n }, ctx) => {
    const on = current.processOf(ctx);
    current.check(
      version === 1 || ctx.caller.id === 'key:alice',
      `${n} ran for a caller who is no longer on the whitelist`,
    );
    await ctx.step(version === 1 ? 'charge' : 'charge-card', () => on.effect(`${n} charge`));
    if (n % 2) await ctx.ask('sure', QUESTION);
    await ctx.sleep(500);
    await ctx.step('receipt', () => on.effect(`${n} receipt`));
  }),
  tool({ name: 'send', slow: true, effect: version === 1 ? 'idempotent' : 'write' }, async ({ n }, ctx) => {
    await current.processOf(ctx).effect(`${n} send`, { mayRepeat: version === 1 });
    await ctx.sleep(1500);
  }),
  tool({ name: 'write', slow: true, timeout: '60s' }, ({ n }, ctx) =>
    current.processOf(ctx).effect(`${n} write`, { ms: 2500 }),
  ),
  tool({ name: 'limited', slow: true, concurrency: 1 }, ({ n }, ctx) =>
    current.processOf(ctx).effect(`${n} limited`, { ms: 1500 }),
  ),
  tool({ name: 'parent', slow: true, resumable: true, uses: ['write'] }, ({ n }, ctx) =>
    ctx.call('write', { n }),
  ),
  tool({ name: 'keyed' }, ({ n }, ctx) =>
    current.processOf(ctx).effect(`${n} keyed`, { ms: n % 2 ? 1500 : 0, inSlot: false }),
  ),
  tool(
    {
      name: 'held',
      slow: true,
      input: z.object({ n: z.number(), dryRun: z.boolean().default(version === 1) }),
    },
    (input, ctx) => {
      current.check(
        current.approved.get(input.n) === input.dryRun,
        `${input.n} ran with an input that was not approved`,
      );
      return current.processOf(ctx).effect(`${input.n} held`);
    },
  ),
  tool({ name: 'booking', slow: true, timeout: '30s', resumable: true }, async ({ n }, ctx) => {
    const on = current.processOf(ctx);
    for (const name of ['hold', 'deposit']) {
      const work = () => on.effect(`${n} ${name}`).then(() => name);
      await ctx.step(name, work, { undo: (done, { key }) => on.undo(n, done, key) });
    }
    const paid = await ctx.waitFor('paid', { schema: z.number() });
    current.check(paid === n, `${n} took the signal of ${paid}`);
    if (n % 3 === 0) throw new ToolError('Declined.');
    if (n % 6 === 2) {
      const sleptAt = await ctx.step('time', () => on.store.now());
      await ctx.sleep(SLEEP_MS);
      current.check(on.store.now() >= sleptAt + SLEEP_MS, `${n} woke early`);
    }
    await ctx.step('confirm', () => on.effect(`${n} confirm`));
  }),
  tool({ name: 'large', slow: true, effect: 'read' }, () => 'x'.repeat(STORED_BYTES * 0.65)),
];
const VERSIONS = [undefined, toolsOf(1), toolsOf(2)];

/** Three processes, the callers of one history, and what they have seen. */
export class Simulation {
  violations = [];
  approved = new Map();
  #cluster;
  #processes = [];
  #byLog = new Map();
  #effects = new Map();
  /** By step, each time that its undo was begun. */
  #undos = new Map();
  #handles = new Map();
  #requests = [];
  #limited = new Set();
  #hadFault = false;
  #version = 1;

  /** Plays the events, repairs whatever they broke, lets the work end, and gives what went wrong. */
  static async run({ skews, events }, serverOn) {
    const simulation = (current = new Simulation(skews, new Cluster(serverOn)));
    for (const place of skews.keys()) await simulation.#start(place);
    for (const event of events) {
      await simulation[event.type](event);
      await simulation.#cluster.clock.advance(event.thenMs);
    }
    await simulation.#finish();
    const { tasks, server } = simulation.#cluster;
    await server.checkAgainstStore?.();
    return {
      violations: simulation.violations,
      endings: tasks.map(({ value }) => (value.undoOf ? 'undone' : (value.error?.code ?? value.state))),
    };
  }

  constructor(
    readonly skews,
    cluster,
  ) {
    this.#cluster = cluster;
  }

  check(holds, violation) {
    if (!holds) this.violations.push(violation);
  }

  processOf(ctx) {
    return this.#byLog.get(ctx.log);
  }

  call({ place, tool, as }) {
    const n = this.#requests.length;
    this.#requests.push({ tool, as, input: { n }, idempotencyKey: `key ${n}` });
    this.#send(place, n);
  }

  /** Sends an earlier request again, with its idempotency key. */
  repeat({ place, pick }) {
    if (this.#requests.length > 0) this.#send(place, pick % this.#requests.length);
  }

  cancel({ place, pick }) {
    const handles = [...this.#handles];
    const [n, id] = handles[pick % handles.length] ?? [];
    if (id)
      this.#processes[place]
        .tasksOf(this.#requests[n].as)
        .cancel(id)
        .catch(() => undefined);
  }

  /** Answers every open question, sends each booking its signal, resumes undos, and approves whatever is in the inbox. */
  attend({ place }) {
    const process = this.#processes[place];
    for (const { value, log } of this.#cluster.tasks) {
      if (value.waiting?.for === 'operator') process.operator.retry(value.id, {}).catch(() => undefined);
      if (value.tool === 'booking' && !value.undoOf && !isFinal(value.state))
        process.engine.signals.send(value.id, 'paid', `${JSON.parse(log[0].input).n}`).catch(() => undefined);
      if (value.questions)
        process
          .tasksOf(value.caller.id.slice(4))
          .respond(value.id, { answers: { sure: {} } })
          .catch(() => undefined);
    }
    if (!this.#cluster.tasks.some(({ value }) => value.state === 'awaiting_approval')) return;
    const approver = process.approver('fiona');
    const approve = ({ task_id, input }) => (
      this.approved.set(input.n, input.dryRun),
      approver.decide(task_id, 'approve')
    );
    approver
      .inbox()
      .then(({ tasks }) => Promise.all(tasks.map(approve)))
      .catch(() => undefined);
  }

  crash({ place }) {
    this.#stop(this.#processes[place]);
    return this.#start(place);
  }

  /** For long enough that its claims are taken from it. */
  freeze({ place }) {
    const process = this.#processes[place];
    if (!process.isStopped) this.#cluster.clock.setTimeout(this.#stop(process), 8000);
  }

  deploy({ place }) {
    const { engine } = this.#processes[place];
    [this.#version, this.#hadFault] = [2, true];
    void engine.drain().then(() => engine.stop());
    return this.#start(place);
  }

  storeFault({ place, fault }) {
    const { store } = this.#processes[place];
    this.#hadFault = true;
    if (fault === 'loseReply') return store.loseReply(() => true);
    store[fault] = true;
    this.#cluster.clock.setTimeout(() => ((store[fault] = false), store.reportMissedMessages()), 1500);
  }

  #stop(process) {
    this.#hadFault = true;
    if (process.isStopped) return undefined;
    // A frozen process cannot be told from a dead one, so a limit over all processes no longer counts its handlers.
    process.isStopped = process.wasStopped = true;
    const wake = process.store.freeze();
    return () => process === this.#processes[process.place] && ((process.isStopped = false), wake());
  }

  async #start(place) {
    const version = this.#version;
    const process = { place, working: 0 };
    process.effect = async (name, { ms = 200, mayRepeat = false, inSlot = true } = {}) => {
      const count = (this.#effects.get(name) ?? 0) + 1;
      this.#effects.set(name, count);
      this.check(count === 1 || mayRepeat, `"${name}" happened twice`);
      if (name.endsWith('limited')) {
        this.check(
          [...this.#limited].every((other) => other.process.wasStopped || process.wasStopped),
          "a tool's concurrency was passed",
        );
      }
      const mark = { process };
      if (name.endsWith('limited')) this.#limited.add(mark);
      this.check((process.working += Number(inSlot)) <= SLOTS, "a worker's concurrency was passed");
      await new Promise((resolve) => process.store.clock.setTimeout(resolve, ms));
      process.working -= Number(inSlot);
      this.#limited.delete(mark);
    };
    process.undo = (n, step, key) => {
      const earlier = this.#undos.get(`${n} ${step}`) ?? [];
      // Only a process that died or froze in the middle of an undo leaves it to be run again.
      const mayRepeat = earlier.every(
        (each) => each.key === key && (each.process.wasStopped || process.wasStopped),
      );
      this.#undos.set(`${n} ${step}`, [...earlier, { process, key }]);
      this.check(
        step === 'hold' || process.wasStopped || !this.#undos.has(`${n} hold`),
        `${n} was undone out of order`,
      );
      return process.effect(`${n} undo ${step}`, { mayRepeat });
    };
    const to = version === 1 ? ['anyone'] : ['key:alice'];
    const rule = [
      { tools: TOOLS.filter((name) => name !== 'held'), to },
      { tools: ['held'], to, approvers: ['group:finance'] },
    ];
    const onStore = (store, log) => this.#byLog.set(log, Object.assign(process, { store }));
    const options = { ...SETTINGS, rule, onStore, worker: place > 0, skewMs: this.skews[place] };
    this.#processes[place] = Object.assign(process, await this.#cluster.start(VERSIONS[version], options));
  }

  #send(place, n) {
    const remember = ({ task }) => {
      if (!task) return;
      this.check((this.#handles.get(n) ?? task.id) === task.id, `request ${n} got two tasks`);
      this.#handles.set(n, task.id);
    };
    const refused = (error) =>
      this.check(['unavailable', 'quota_exceeded', 'unknown_tool'].includes(error.code), error.stack);
    this.#processes[place].send(this.#requests[n]).then(remember, refused);
  }

  #checkUndone(n, { value, log }) {
    for (const step of ['hold', 'deposit']) {
      const isUndone = this.#undos.has(`${n} ${step}`);
      const happened = this.#effects.has(`${n} ${step}`);
      const isKnown = log.some(({ name }) => name === step) || (happened && !this.#hadFault);
      this.check(!isUndone || (happened && value.error), `"${n} ${step}" was undone without cause`);
      this.check(isUndone || !isKnown || !value.error, `"${n} ${step}" was not undone`);
    }
  }

  async #finish() {
    const cluster = this.#cluster;
    const isQuiet = () =>
      cluster.tasks.every(({ value }) => isFinal(value.state)) &&
      cluster.server.list('follow-ups').length === 0;
    for (let second = 0; second < 200 && !isQuiet(); second++) {
      this.attend({ place: second % 3 });
      await cluster.clock.advance(1000);
    }
    this.check(isQuiet(), 'a task never ended');
    cluster.checkStore();

    const reader = this.#processes.find(({ isStopped, store }) => !isStopped && !store.isDown);
    for (const [n, id] of this.#handles) {
      const { state, error, bytes } = cluster.server.read(`task/${id}`)?.value ?? {};
      const { tool, as } = this.#requests[n];
      this.check(state && bytes > 0, `the task of request ${n} was lost`);
      const last = { pay: 'receipt', parent: 'write', booking: 'confirm' }[tool] ?? tool;
      this.check(
        state !== 'completed' || tool === 'large' || this.#effects.has(`${n} ${last}`),
        `${n} completed without its effect`,
      );
      this.check(
        this.#hadFault || [undefined, 'canceled', 'quota_exceeded', 'tool_error'].includes(error?.code),
        `${n} failed with nothing wrong: ${error?.code}`,
      );
      if (tool === 'booking') this.#checkUndone(n, cluster.server.read(`task/${id}`));
      const stranger = reader?.tasksOf(as === 'alice' ? 'bob' : 'alice');
      this.check(
        (await stranger?.get(id).catch(() => undefined)) === undefined,
        `another caller read the task of request ${n}`,
      );
    }
    // Changes of state are let through at the limit, and a history has few.
    for (const name of ['alice', 'bob'])
      this.check(cluster.counter(`bytes/key:${name}`) < STORED_BYTES * 1.25, 'limits.storedBytes was passed');
  }
}
