import { setMaxListeners } from 'node:events';
import { MemoryBudget, Pipeline } from '#core';
import type {
  Call,
  Catalog,
  Limits,
  Log,
  Observer,
  Origin,
  PipelineOptions,
  Secrets,
  Store,
  Tracer,
} from '#core';
import type { CallerIdentity, TenantScope } from '#core';
import type { Files } from '#files';
import { Approver } from './api/approver.js';
import { CallerTasks } from './api/caller-tasks.js';
import { eraseTasks, type ErasedTasks } from './api/erase.js';
import { Operator } from './api/operator.js';
import { Signals } from './api/signals.js';
import { taskTools } from './api/task-tools.js';
import { repeat, systemClock, type Clock } from './clock.js';
import { Claims } from './run/claims.js';
import { Context } from './run/context.js';
import { Dispatcher } from './run/dispatcher.js';
import { Runner } from './run/runner.js';
import type { TaskSettings } from './settings.js';
import { withEncryption } from './store/encryption.js';
import { TaskFactory } from './store/factory.js';
import { FollowUps } from './store/follow-ups.js';
import { StoreFormat } from './store/format.js';
import { TaskIds } from './store/ids.js';
import { countStuckUndos, readStats, type TaskStats } from './store/listing.js';
import { logFailure } from './store/outage.js';
import { TaskQueue } from './store/queue.js';
import { reindexOlderTasks } from './store/reindex.js';
import { TaskRepository } from './store/repository.js';
import { TaskFiles } from './store/task-files.js';
import { Undos } from './store/undos.js';
import { TaskWatcher } from './store/watcher.js';
import { ApprovalNotifier, type NotifyOptions } from './webhooks/approval-notifier.js';
import { Subscriptions } from './webhooks/subscriptions.js';
import { listProcesses, Processes, runnableNames, type ProcessInfo } from './worker/processes.js';
import { Sweeper } from './worker/sweeper.js';
import { Worker, type CurrentCaller } from './worker/worker.js';

const FILE_SWEEP_INTERVAL_MS = 5000;
const REINDEX_INTERVAL_MS = 60_000;

export interface EngineOptions {
  readonly store: Store;
  /** Without it, a result with a stream fails. */
  readonly files?: Files;
  /** Tells other processes where this one keeps files. */
  readonly filesId?: string;
  readonly catalog: Catalog;
  readonly secrets: Secrets;
  readonly settings: TaskSettings;
  readonly limits: Limits;
  readonly limit: PipelineOptions['limit'];
  readonly observer: Observer;
  readonly log: Log;
  readonly tracer?: Tracer;
  readonly clock?: Clock;
  /** How much memory a worker's tasks may take. The default is an eighth of the heap's limit. */
  readonly memoryBytes?: number;
  readonly currentCaller?: CurrentCaller;
  /** Whether any credential gives its caller a tenant. */
  readonly hasTenants?: () => boolean;
  /** Absent unless `approvals.notify` names a webhook. */
  readonly notify?: NotifyOptions;
  /** The base of callback URLs. Absent in a process that cannot know it. */
  readonly publicUrl?: string;
  /** What this process serves. With `worker` among them, it runs queued tasks. */
  readonly parts: readonly string[];
}

/** Wires together everything that runs tools and keeps tasks, for one process. */
export class Engine {
  readonly pipeline: Pipeline;
  readonly signals: Signals;
  private readonly followUps: FollowUps;
  private readonly undos: Undos;
  private readonly clock: Clock;
  private readonly claims = new Claims();
  private readonly queue: TaskQueue;
  private readonly tasks: TaskRepository;
  private readonly files?: TaskFiles;
  private readonly factory: TaskFactory;
  private readonly watcher: TaskWatcher;
  private readonly runner: Runner;
  private readonly liveProcesses: Processes;
  private readonly stopping = new AbortController();
  private readonly cleanups: (() => unknown)[] = [];
  private readonly notifier?: ApprovalNotifier;
  private worker?: Worker;

  /** Mounts the `task_*` tools. Nothing runs in the background until `start`. */
  static async open(options: EngineOptions): Promise<Engine> {
    const store = await withEncryption(options.store, options.secrets, options.settings.encrypt);
    return new Engine({ ...options, store }, await TaskIds.open(store));
  }

  private constructor(
    private readonly options: EngineOptions,
    ids: TaskIds,
  ) {
    const { store, catalog, settings, limits, limit, observer, log, tracer, hasTenants } = options;
    // Processes compare the times that they store, so those must not depend on any one machine's clock.
    const clock = { ...(options.clock ?? systemClock), now: () => store.now() };
    const { claims } = this;
    const stopped = this.stopping.signal;
    setMaxListeners(0, stopped);

    this.notifier =
      options.notify && new ApprovalNotifier({ ...options.notify, store, clock, log, settings });
    const queue = new TaskQueue(store, clock);
    const format = new StoreFormat(store, clock);
    this.followUps = new FollowUps(store, (id) => this.followUp(id));
    const tasks = new TaskRepository({
      store,
      queue,
      format,
      followUps: this.followUps,
      clock,
      limits,
      backoff: settings.backoff,
      maxWaitMs: settings.maxWait,
      linkTo: options.files?.linkTo.bind(options.files),
      notificationsFor: this.notifier?.notificationsFor,
      observer,
      log,
    });
    this.files =
      options.files &&
      new TaskFiles({ files: options.files, format, tasks, clock, retentionMs: settings.retention });
    const factory = new TaskFactory({ ids, queue, clock, tracer, hasTenants });
    this.undos = new Undos(tasks, factory);
    const watcher = new TaskWatcher(store, tasks, clock);
    const admit: Pipeline['admit'] = (origin, request, parent) =>
      this.pipeline.admit(origin, request, parent);
    const runner = new Runner({
      catalog,
      observer,
      store,
      tasks,
      files: this.files,
      factory,
      watcher,
      claims,
      clock,
      limits,
      log,
      stopped,
      admit,
      format,
      undos: this.undos,
      settings,
      publicUrl: options.publicUrl,
    });
    const { dispatch } = new Dispatcher({
      runner,
      catalog,
      tasks,
      factory,
      watcher,
      clock,
      defaultWaitMs: settings.wait,
    });

    const isStored = async (call: Call) => (await tasks.find(factory.idFor(call))) !== undefined;
    this.pipeline = new Pipeline({
      isStored,
      catalog,
      observer,
      tracer,
      limit,
      maxDepth: limits.depth,
      dispatch,
    });
    this.signals = new Signals({ tasks, factory, clock, limits, observer });
    this.clock = clock;
    this.queue = queue;
    this.tasks = tasks;
    this.factory = factory;
    this.watcher = watcher;
    this.runner = runner;
    this.liveProcesses = new Processes(store, clock);
    catalog.mount(
      'Tercet',
      taskTools((ctx) => this.tasksOf(Context.originOf(ctx)), settings.maxWait),
    );
  }

  async start(): Promise<void> {
    const { store, catalog, settings, observer, log, tracer, parts, currentCaller } = this.options;
    const { tasks, files, queue, followUps, claims, clock, runner, liveProcesses: processes } = this;
    await Promise.all([this.announce(), store.losses.watch()]);
    this.cleanups.push(
      await claims.watch(store, log),
      catalog.onChange(() => void this.announce().catch(logFailure(log, 'announce this process'))),
    );
    const sweeper = new Sweeper({ store, tasks, queue, followUps, claims, clock, settings, observer, log });
    this.cleanups.push(() => sweeper.stop());
    const reindex = () =>
      reindexOlderTasks(store, this.stopping.signal).catch(logFailure(log, 'index older tasks'));
    this.cleanups.push(repeat(REINDEX_INTERVAL_MS, reindex, clock));
    if (files) {
      const sweepFiles = () => files.sweep().catch(logFailure(log, 'remove old files'));
      this.cleanups.push(repeat(FILE_SWEEP_INTERVAL_MS, sweepFiles, clock));
    }
    if (this.notifier) this.cleanups.push(this.notifier.start(tasks));
    if (parts.includes('worker')) {
      const { memoryBytes = MemoryBudget.ofHeap(1 / 8).total } = this.options;
      this.worker = new Worker({
        followUp: (id) => this.followUp(id),
        memoryBytes,
        claims,
        clock,
        store,
        queue,
        tasks,
        runner,
        processes,
        catalog,
        settings,
        log,
        tracer,
        currentCaller,
      });
    }
  }

  /** Takes no more queued work, and hands each replayable task back at its next step. */
  async leave(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    this.runner.leave();
    await worker?.stop();
  }

  /**
   * Leaves, and gives running work `tasks.drain` to finish or to reach a step.
   * @param handBackNow Hands back at once whatever may be replayed.
   */
  async drain({ handBackNow = false } = {}): Promise<void> {
    await Promise.all([this.leave(), this.runner.drain(this.options.settings.drain, handBackNow)]);
  }

  async stop(): Promise<void> {
    await this.worker?.stop();
    this.stopping.abort();
    for (const cleanup of this.cleanups.splice(0)) await cleanup();
  }

  tasksOf(origin: Origin): CallerTasks {
    const { store, observer } = this.options;
    const { tasks, factory, watcher, runner, pipeline } = this;
    return new CallerTasks(
      { store, tasks, factory, watcher, pipeline, observer, leaving: runner.leaving },
      origin,
    );
  }

  approver(origin: Origin, scope: TenantScope = { tenant: origin.caller.tenant }): Approver {
    const { store, catalog, observer, settings, hasTenants } = this.options;
    return new Approver(
      { store, tasks: this.tasks, catalog, observer, expiryMs: settings.expiry, hasTenants },
      origin,
      scope,
    );
  }

  operator(origin: Origin, scope: TenantScope): Operator {
    const { store, catalog, observer } = this.options;
    const { tasks, undos, files, factory, watcher, clock } = this;
    return new Operator(
      { store, catalog, clock, tasks, undos, files, factory, watcher, observer },
      origin,
      scope,
    );
  }

  /** @param shells All that may have webhooks. */
  erase(caller: CallerIdentity, shells: readonly string[]): Promise<ErasedTasks> {
    return eraseTasks(
      {
        store: this.options.store,
        tasks: this.tasks,
        undos: this.undos,
        files: this.files,
        clock: this.clock,
        shells,
      },
      caller,
    );
  }

  subscriptions(shell: string): Subscriptions {
    const { store, secrets, settings, log } = this.options;
    const { tasks, clock, claims } = this;
    return new Subscriptions({ store, tasks, secrets, settings, clock, log, process: claims.process }, shell);
  }

  stats(): Promise<TaskStats> {
    return readStats(this.options.store, this.clock.now());
  }

  countStuckUndos(): Promise<number> {
    return countStuckUndos(this.options.store);
  }

  /** This process's `id` among `processes`. */
  get processId(): string {
    return this.claims.process;
  }

  processes(): Promise<(ProcessInfo & { id: string })[]> {
    return listProcesses(this.options.store);
  }

  private async followUp(id: string): Promise<void> {
    const task = (await this.tasks.find(id))?.value;
    if (task?.parent && task.wakesParent) await this.tasks.update(task.parent.id, () => [{ type: 'wake' }]);
    if (task) await this.undos.start(task);
  }

  private announce(): Promise<void> {
    const { catalog, parts, filesId } = this.options;
    const tools = parts.includes('worker') ? [...catalog.entries.values()].flatMap(runnableNames) : [];
    return this.liveProcesses.announce(this.claims.process, parts, tools, filesId);
  }
}
