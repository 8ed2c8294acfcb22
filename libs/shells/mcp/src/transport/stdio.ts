import { Writable } from 'node:stream';
import {
  parseJson,
  rpcError,
  rpcIdOf,
  TercetError,
  toRpcError,
  type Gateway,
  type RpcId,
} from 'tercet/shell';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { followSession } from '../methods/session.js';
import { ASSUMED } from '../protocol.js';
import type { Service } from '../service.js';
import { newSession, type Session } from '../sessions/sessions.js';
import { frames } from './framing.js';
import { BACKLOG, textOf, type Line } from './line.js';

/** The one client on stdin and stdout. */
export class StdioConnection {
  /** The work under way, and the way to end each one's waits. */
  private readonly pending = new Map<Promise<unknown>, AbortController>();
  private session: Session;
  private following?: AbortController;

  constructor(
    private readonly service: Service,
    private readonly dispatcher: Dispatcher,
    private readonly newGateway: () => Gateway,
  ) {
    this.session = newSession(newGateway().caller, ASSUMED, []);
  }

  /** Serves until the input ends, and then answers what had already been asked. */
  async serve(): Promise<void> {
    // A client that has died breaks the pipe before its input is seen to end.
    process.stdout.on('error', () => undefined);
    for await (const frame of frames(process.stdin, this.service.site.limits.body)) {
      if (!frame?.every((byte) => byte <= 0x20)) this.start((line) => this.answer(frame, line));
    }
    while (this.pending.size > 0) {
      for (const waits of this.pending.values()) waits.abort();
      await Promise.all(this.pending.keys());
    }
  }

  private async answer(frame: Buffer | undefined, line: Line): Promise<void> {
    const { limits } = this.service.site;
    try {
      if (!frame)
        throw new TercetError(
          'too_large',
          `The message is past the limit of ${limits.body} bytes (limits.body).`,
        );
      const { body } = await this.dispatcher.serve(parseJson(frame, limits), line);
      if (body) await write(textOf(body));
    } catch (error) {
      await write(rpcError(idIn(frame), toRpcError(line.gateway.disclose(error))));
    }
  }

  private begin(session: Session): void {
    this.session = session;
    this.following?.abort();
    this.following = this.start((line) => followSession(this.service, session, line));
  }

  private start(work: (line: Line) => Promise<void>): AbortController {
    const waits = new AbortController();
    const working = work({
      gateway: this.newGateway(),
      session: this.session,
      streams: true,
      signal: waits.signal,
      begin: (session) => this.begin(session),
      hold: () => undefined,
      send,
    }).finally(() => this.pending.delete(working));
    this.pending.set(working, waits);
    return waits;
  }
}

/** With no status to go by, a client can match a refusal to its request only by the id. */
function idIn(frame: Buffer | undefined): RpcId {
  try {
    return rpcIdOf(JSON.parse(String(frame)));
  } catch {
    return null;
  }
}

function send(message: object): boolean {
  if (process.stdout.writableLength > BACKLOG) return false;
  void write(JSON.stringify(message));
  return true;
}

/** The command has pointed `stdout.write` at stderr, so that tools cannot write into the protocol. */
function write(message: string): Promise<unknown> {
  return new Promise((resolve) =>
    Writable.prototype.write.call(process.stdout, `${message}\n`, 'utf8', resolve),
  );
}
