import type { IncomingHttpHeaders } from 'node:http';
import { PassThrough } from 'node:stream';
import {
  sseEvent,
  TercetError,
  type Gateway,
  type Pieces,
  type Reply,
  type ShellRequest,
} from 'tercet/shell';
import type { Session, SessionIds } from '../sessions/sessions.js';
import type { Accepted } from './accept.js';
import { BACKLOG, textOf, type Answer, type Line } from './line.js';

/** The reply to one HTTP request: plain JSON, unless something is sent ahead of the answer. */
export class HttpLine implements Line {
  readonly gateway: Gateway;
  readonly headers: IncomingHttpHeaders;
  private sessionHeader?: Record<string, string>;
  private events?: PassThrough;
  private reply!: (reply: Reply) => void;
  private ended = false;

  constructor(
    private readonly request: ShellRequest,
    private readonly accepts: Accepted,
    private readonly sessionIds: SessionIds,
    readonly session: Session | undefined,
  ) {
    this.gateway = request.gateway;
    this.headers = request.headers;
  }

  get streams(): boolean {
    return this.accepts.wantsEvents;
  }

  get disconnected(): AbortSignal {
    return this.request.disconnected;
  }

  get signal(): AbortSignal {
    return this.request.signal;
  }

  begin(session: Session): void {
    this.sessionHeader = { 'mcp-session-id': this.sessionIds.seal(session) };
  }

  hold(): void {
    if (this.events) return;
    if (!this.accepts.events)
      throw new TercetError('invalid_request', 'This is answered with a stream: accept text/event-stream.');
    this.request.reserveStream();
    this.events = new PassThrough();
    this.reply({ headers: this.sessionHeader, stream: this.events });
  }

  send(message: object): boolean {
    if (this.ended) return false;
    try {
      if (this.streams) this.hold();
    } catch {
      return false;
    }
    const { events } = this;
    if (!events?.writable || events.writableLength > BACKLOG) return false;
    events.write(eventOf(JSON.stringify(message)));
    return true;
  }

  /** Resolves with the answer, or with a stream as soon as `serve` sends something ahead of it. */
  carry(serve: () => Promise<Answer>): Promise<Reply> {
    return new Promise((resolve, reject) => {
      this.reply = resolve;
      this.answerWith(serve).catch(reject);
    });
  }

  private async answerWith(serve: () => Promise<Answer>): Promise<void> {
    try {
      this.answer(await serve());
    } catch (error) {
      this.ended = true;
      this.events?.end();
      throw error;
    }
  }

  private answer(answer: Answer): void {
    const { status = 200, body } = answer;
    this.ended = true;
    const headers = this.sessionHeader ?? answer.headers;
    if (this.events) this.events.end(body && eventOf(body));
    else if (this.accepts.json || status !== 200 || !body) this.reply({ status, headers, body });
    else this.reply({ headers: { ...headers, 'content-type': 'text/event-stream' }, body: eventOf(body) });
  }
}

function eventOf(message: string | Pieces): string {
  return sseEvent(textOf(message), { event: 'message' });
}
