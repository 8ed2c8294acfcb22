import { messageOf } from '#core';
import type { Health } from '../health.js';
import { UPKEEP_MS } from '../timing.js';
import type { Session } from './session.js';

const RECONNECT_MS = 200;

/** Errors that say that the keys are now served elsewhere. */
const MOVED_ON = /^(READONLY|MOVED|MASTERDOWN|CLUSTERDOWN)\b/;

/** Keeps a session open: probes it, ends it when it fails, and opens the next. */
export class Link {
  private current?: Session;
  private lastProblem = 'The store is closed.';
  private closed = false;
  /** Unset while a probe or an attempt to connect is under way. */
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly health: Health,
    private readonly openSession: () => Promise<Session>,
    private readonly onChange: (session: Session | undefined) => void,
  ) {}

  start(first: Session): void {
    this.adopt(first);
    this.maintainIn(UPKEEP_MS);
  }

  /** Runs `work` on the open session. While there is none it is refused: nothing waits to be sent later. */
  use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const session = this.current;
    if (!session) return Promise.reject(this.health.failed(new Error(this.lastProblem)));
    const answer = work(session).catch((error: unknown) => {
      const problem = messageOf(error);
      if (MOVED_ON.test(problem)) this.drop(session, problem);
      // ioredis attaches the command's arguments to its errors, and those must stay out of the log.
      throw new Error(problem);
    });
    return this.health.guard(answer, () => this.drop(session, 'Redis does not answer.'));
  }

  close(): void {
    this.closed = true;
    if (this.current) this.drop(this.current, 'The store is closed.');
    clearTimeout(this.timer);
  }

  private async maintain(): Promise<void> {
    const pause = await (this.current ? this.probe() : this.reconnect());
    if (!this.closed) this.maintainIn(this.current ? pause : RECONNECT_MS);
  }

  private maintainIn(milliseconds: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.timer = undefined;
      void this.maintain();
    }, milliseconds);
  }

  /** Returns how long to wait before the next step, as does `reconnect`. */
  private async probe(): Promise<number> {
    const probing = this.use((session) => Promise.all([session.sweep(), session.subscriber.ping()]));
    const [more] = await probing.catch(() => []);
    return more ? 1 : UPKEEP_MS;
  }

  private async reconnect(): Promise<number> {
    try {
      const session = await this.openSession();
      if (this.closed) session.end();
      else this.adopt(session);
    } catch (error) {
      this.lastProblem = messageOf(error);
      this.health.failed(new Error(this.lastProblem));
    }
    return RECONNECT_MS;
  }

  private adopt(session: Session): void {
    this.current = session;
    for (const connection of [session.commands, session.subscriber]) {
      connection.once('end', () => this.drop(session, 'The connection to Redis was closed.'));
    }
    this.onChange(session);
  }

  private drop(session: Session, problem: string): void {
    if (session !== this.current) return;
    this.current = undefined;
    this.lastProblem = problem;
    this.health.failed(new Error(problem));
    this.onChange(undefined);
    session.end();
    if (this.timer) this.maintainIn(0);
  }
}
