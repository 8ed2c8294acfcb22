import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { Invoker, storedSecret } from '#core';
import type { Catalog, InvokerParts, Origin, Secrets, Tracer } from '#core';
import { Approver } from './approver.js';
import { CallerTasks } from './caller-tasks.js';
import { Context } from './context.js';
import { execute } from './dispatcher.js';
import { Followers } from './followers.js';
import { processChannel } from './layout.js';
import { Ledger, type LedgerParts } from './ledger.js';
import { Operator, takeCensus, type Census } from './operator.js';
import { logFault } from './outage.js';
import { repeat } from './repeat.js';
import { liveMembers, type Member } from './roster.js';
import { Runs } from './runs.js';
import type { Services } from './services.js';
import { SWEEP_INTERVAL, Sweeper } from './sweeper.js';
import { taskTools } from './task-tools.js';
import { Worker } from './worker.js';

export interface EngineParts extends LedgerParts {
  readonly catalog: Catalog;
  readonly secrets: Secrets;
  readonly limit: InvokerParts['limit'];
  readonly tracer?: Tracer;
  /** What this process serves. With `worker` among them, it runs queued tasks. */
  readonly parts: readonly string[];
}

/** Everything that runs tools and keeps tasks, for one process. */
export class Engine {
  readonly invoker: Invoker;
  private readonly services: Services;
  private readonly stopping = new AbortController();
  private readonly startedAt = Date.now();
  private worker?: Worker;
  private cleanups: (() => unknown)[] = [];

  /** Mounts the `task_*` tools. Nothing runs in the background until `start`. */
  static async open(parts: EngineParts): Promise<Engine> {
    return new Engine(parts, await storedSecret(parts.store, 'task-ids'));
  }

  private constructor(
    private readonly parts: EngineParts,
    salt: string,
  ) {
    setMaxListeners(0, this.stopping.signal);
    this.invoker = new Invoker({ ...parts, execute: (call) => execute(this.services, call) });
    this.services = {
      ...parts,
      salt,
      invoker: this.invoker,
      ledger: new Ledger(parts),
      runs: new Runs(),
      takeNew: (call, draft) => this.worker?.takeNew(call, draft),
      process: randomUUID(),
      stopped: this.stopping.signal,
    };
    parts.catalog.mount(
      'Tercet',
      taskTools((ctx) => this.tasksOf(Context.originOf(ctx))),
    );
  }

  async start(): Promise<void> {
    const { store, catalog, log, process, runs } = this.services;
    await this.announce();
    const onClaimEnded = (token?: string) => {
      if (token !== undefined) runs.holding(token)?.lose();
      else for (const run of runs.tracked) run.journal.verify().catch(logFault(log, 'check a claim'));
    };
    const sweeper = new Sweeper(this.services);
    this.cleanups = [
      await store.subscribe(processChannel(process), onClaimEnded),
      catalog.onChange(() => void this.announce().catch(logFault(log, 'announce this process'))),
      repeat(SWEEP_INTERVAL, () => sweeper.sweep().catch(logFault(log, 'sweep the tasks'))),
      () => sweeper.stop().catch(logFault(log, "give up the sweeper's lease")),
    ];
    if (this.parts.parts.includes('worker')) this.worker = new Worker(this.services);
  }

  /** Takes no more queued work, and hands each replayable task back at its next step. */
  async leave(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    this.services.runs.leave();
    await worker?.stop();
  }

  /**
   * Leaves, and gives what runs `tasks.drain` to finish or reach a step boundary.
   * @param handBackNow Hands back at once whatever may be replayed.
   */
  async drain({ handBackNow = false } = {}): Promise<void> {
    const { runs, settings } = this.services;
    await Promise.all([this.leave(), runs.drain(settings.drain, handBackNow)]);
  }

  async stop(): Promise<void> {
    await this.worker?.stop();
    this.stopping.abort();
    for (const cleanup of this.cleanups.splice(0)) await cleanup();
  }

  tasksOf(origin: Origin): CallerTasks {
    return new CallerTasks(this.services, origin);
  }

  approver(origin: Origin): Approver {
    return new Approver(this.services, origin);
  }

  operator(origin: Origin): Operator {
    return new Operator(this.services, origin);
  }

  followers(shell: string): Followers {
    return new Followers(this.services, this.parts.secrets, shell);
  }

  census(): Promise<Census> {
    return takeCensus(this.services);
  }

  members(): Promise<(Member & { id: string })[]> {
    return liveMembers(this.services);
  }

  private announce(): Promise<void> {
    const { store, catalog, parts } = this.parts;
    const tools = parts.includes('worker') ? [...catalog.entries.keys()] : [];
    const member: Member = { host: hostname(), pid: process.pid, parts, startedAt: this.startedAt, tools };
    return store.presence.announce(this.services.process, member);
  }
}
