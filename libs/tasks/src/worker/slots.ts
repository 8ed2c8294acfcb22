import { authenticatedId, MemoryBudget, PARSED_JSON_FACTOR } from '#core';
import type { Clock, Timer } from '../clock.js';
import type { TaskRecord } from '../model/record.js';

/** How long a task waits for room here, before it goes back to the queue for other tasks' and other workers' sake. */
const WAIT_FOR_ROOM_MS = 1000;

/** One task's place in a worker. */
export interface Slot {
  /** Whether no other task starts here until `onEndOfSolo` is called. */
  readonly solo: boolean;
  onEndOfSolo?: () => void;
  /** Lets another task run. The memory stays reserved. */
  pause(): void;
  /** Gives a promise if the task must wait for its turn. */
  resume(): Promise<void> | undefined;
  release(): void;
}

/**
 * A task whose process crashed may have caused that, so it is started apart from other tasks: after its first crash
 * with the other suspects, and after that alone. Long tasks cannot be waited for, so both periods are bounded.
 */
interface Suspicion {
  readonly group: string;
  /** It waits for the tasks that started less than this long ago. */
  readonly beforeMs: number;
  /** For this long, or until it ends or pauses, only its group may start. */
  readonly afterMs: number;
}

interface Running {
  readonly startedAt: number;
  readonly group?: string;
}

interface Waiter {
  readonly task: TaskRecord;
  readonly suspicion?: Suspicion;
  readonly settle: (slot?: Slot) => void;
}

function suspicionOf({ id, crashes }: TaskRecord): Suspicion | undefined {
  if (crashes === 0) return undefined;
  if (crashes === 1) return { group: 'suspects', beforeMs: 2000, afterMs: 5000 };
  return { group: id, beforeMs: 5000, afterMs: Math.min(2500 * 2 ** crashes, 60_000) };
}

/** Decides which tasks a worker runs at once: by count, by memory, fairly among callers, and with suspects apart. */
export class Slots {
  private readonly running = new Set<Running>();
  private readonly byCaller = new Map<string, number>();
  private readonly isolated = new Set<Running>();
  private readonly starting = new Set<Waiter>();
  /** Paused tasks that want to go on, by caller. They come before new ones. */
  private readonly resuming = new Map<string, Set<() => void>>();
  /** By depth of `ctx.call`. Parents keep their memory while they wait, so in one budget they could starve their children. */
  private readonly budgets: MemoryBudget[] = [];
  private timer?: Timer;

  /** @param memoryBytes For tasks that callers made. Each level of called tasks has half of what the last has. */
  constructor(
    private readonly size: number,
    private readonly memoryBytes: number,
    private readonly clock: Clock,
  ) {}

  /** Resolves to nothing if there was no room in time, or the worker is stopping. */
  acquire(task: TaskRecord): Promise<Slot | undefined> {
    return new Promise((resolve) => {
      const suspicion = suspicionOf(task);
      let timer: Timer | undefined = undefined;
      const waiter: Waiter = {
        task,
        suspicion,
        settle: (slot) => {
          this.clock.clearTimeout(timer);
          this.starting.delete(waiter);
          resolve(slot);
        },
      };
      this.starting.add(waiter);
      this.admit();
      const giveUp = () => {
        waiter.settle();
        if (suspicion) this.admit();
      };
      if (this.starting.has(waiter))
        timer = this.clock.setTimeout(giveUp, WAIT_FOR_ROOM_MS + (suspicion?.beforeMs ?? 0));
    });
  }

  /** Turns away the tasks that have not started. */
  close(): void {
    this.clock.clearTimeout(this.timer);
    for (const waiter of this.starting) waiter.settle();
  }

  /** The last tenth of the slots is kept for callers who hold few, so that one with long tasks cannot shut out the rest. */
  private hasRoomFor(caller: string): boolean {
    const reserved = Math.floor(this.size / 10);
    const holdsFew = (this.byCaller.get(caller) ?? 0) < reserved / 2;
    return this.running.size < this.size - (holdsFew ? 0 : reserved);
  }

  private admit(): void {
    for (const [caller, waiting] of this.resuming) {
      for (const resume of waiting) {
        if (!this.hasRoomFor(caller)) break;
        waiting.delete(resume);
        resume();
      }
      if (waiting.size === 0) this.resuming.delete(caller);
    }

    for (const waiter of this.starting) {
      const [isolated] = this.isolated;
      if (this.running.size >= this.size) return;
      const { task, suspicion } = waiter;
      if (!this.hasRoomFor(authenticatedId(task.caller)) || (isolated && isolated.group !== suspicion?.group))
        continue;
      const releaseMemory = this.reserveMemory(task);
      if (!releaseMemory) continue;
      const delay = suspicion && !isolated ? this.timeUntilApart(suspicion) : 0;
      if (delay > 0) {
        // Nothing behind it starts meanwhile, or there would always be another task to wait for.
        releaseMemory();
        this.clock.clearTimeout(this.timer);
        this.timer = this.clock.setTimeout(() => this.admit(), delay);
        return;
      }
      waiter.settle(this.open(waiter, releaseMemory));
    }
  }

  private reserveMemory({ caller, parent, bytes }: TaskRecord): (() => void) | undefined {
    const depth = parent?.depth ?? 0;
    const budget = (this.budgets[depth] ??= new MemoryBudget(this.memoryBytes / 2 ** depth));
    return budget.tryReserve(authenticatedId(caller), bytes * PARSED_JSON_FACTOR);
  }

  private timeUntilApart({ group, beforeMs }: Suspicion): number {
    let latest = -Infinity;
    for (const other of this.running) if (other.group !== group) latest = Math.max(latest, other.startedAt);
    return latest + beforeMs - this.clock.monotonic();
  }

  private open({ task, suspicion }: Waiter, releaseMemory: () => void): Slot {
    const caller = authenticatedId(task.caller);
    const own: Running = { startedAt: this.clock.monotonic(), group: suspicion?.group };
    const count = (change: number) => {
      const held = (this.byCaller.get(caller) ?? 0) + change;
      if (held > 0) this.byCaller.set(caller, held);
      else this.byCaller.delete(caller);
    };
    const occupy = () => {
      this.running.add(own);
      count(1);
    };
    const endIsolation = () => {
      this.clock.clearTimeout(timer);
      if (this.isolated.delete(own)) slot.onEndOfSolo?.();
    };
    const vacate = () => {
      endIsolation();
      if (this.running.delete(own)) count(-1);
      this.admit();
    };
    const onTimeUp = () => {
      endIsolation();
      this.admit();
    };
    const timer = suspicion && this.clock.setTimeout(onTimeUp, suspicion.afterMs);
    let isReleased = false;
    let resumed: Promise<void> | undefined;

    const slot: Slot = {
      solo: task.crashes > 1,
      pause: vacate,
      resume: () => {
        if (isReleased || this.running.has(own)) return undefined;
        if (resumed) return resumed;
        const turn = new Promise<void>((resolve) => {
          const waiting = this.resuming.get(caller) ?? new Set();
          this.resuming.set(
            caller,
            waiting.add(() => {
              if (!isReleased) occupy();
              resumed = undefined;
              resolve();
            }),
          );
        });
        resumed = turn;
        this.admit();
        return turn;
      },
      release: () => {
        isReleased = true;
        releaseMemory();
        vacate();
      },
    };
    occupy();
    if (suspicion) this.isolated.add(own);
    return slot;
  }
}
