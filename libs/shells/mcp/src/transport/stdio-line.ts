import { Writable } from 'node:stream';
import type { Gateway } from 'tercet/shell';
import type { Session } from '../sessions/sessions.js';
import { BACKLOG, type Line } from './line.js';

/** Standard output, written once for all that a turn of the event loop has to say. */
export class Stdout {
  /** Resolves when all that was given so far is written. */
  written: Promise<unknown> = Promise.resolve();
  private waiting = '';

  constructor() {
    // A client that has died breaks the pipe before its input is seen to end.
    process.stdout.on('error', () => undefined);
  }

  get backlog(): number {
    return process.stdout.writableLength + this.waiting.length;
  }

  write(message: string): void {
    if (this.waiting === '') this.written = new Promise((resolve) => setImmediate(() => this.flush(resolve)));
    this.waiting += `${message}\n`;
    if (this.waiting.length > BACKLOG) this.flush(() => undefined);
  }

  /** The command has pointed `stdout.write` at stderr, so that tools cannot write into the protocol. */
  private flush(done: (error: unknown) => void): void {
    Writable.prototype.write.call(process.stdout, this.waiting, 'utf8', done);
    this.waiting = '';
  }
}

/** The way back for one message on standard input. */
export class StdioLine implements Line {
  readonly streams = true;
  private waits?: AbortController;

  constructor(
    readonly gateway: Gateway,
    readonly session: Session,
    private readonly stdout: Stdout,
    readonly begin: (session: Session) => void,
  ) {}

  get signal(): AbortSignal {
    return (this.waits ??= new AbortController()).signal;
  }

  endWaits(): void {
    (this.waits ??= new AbortController()).abort();
  }

  hold(): void {
    // It is always open.
  }

  send(message: object): boolean {
    if (this.stdout.backlog > BACKLOG) return false;
    this.stdout.write(JSON.stringify(message));
    return true;
  }
}
