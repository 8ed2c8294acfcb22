import {
  InFlight,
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
import { textOf, type Line } from './line.js';
import { StdioLine, Stdout } from './stdio-line.js';

/** The one client on stdin and stdout. */
export class StdioConnection {
  private readonly stdout = new Stdout();
  private readonly pending = new InFlight<{ line: StdioLine; done: Promise<unknown> }>();
  private session: Session;
  private following?: StdioLine;

  constructor(
    private readonly service: Service,
    private readonly dispatcher: Dispatcher,
    private readonly newGateway: () => Gateway,
  ) {
    this.session = newSession(newGateway().caller, ASSUMED, []);
  }

  /** Serves until the input ends, and then answers what had already been asked. */
  async serve(): Promise<void> {
    for await (const arrived of frames(process.stdin, this.service.site.limits.body)) {
      for (const frame of arrived)
        if (!frame?.every((byte) => byte <= 0x20)) this.start((line) => this.answer(frame, line));
    }
    while (this.pending.size > 0) {
      const pending = [...this.pending.values()];
      for (const { line } of pending) line.endWaits();
      await Promise.all(pending.map(({ done }) => done));
    }
    await this.stdout.written;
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
      if (body) this.stdout.write(textOf(body));
    } catch (error) {
      this.stdout.write(rpcError(idIn(frame), toRpcError(line.gateway.disclose(error))));
    }
  }

  private readonly begin = (session: Session): void => {
    this.session = session;
    this.following?.endWaits();
    this.following = this.start((line) => followSession(this.service, session, line));
  };

  private start(work: (line: Line) => Promise<void>): StdioLine {
    const line = new StdioLine(this.newGateway(), this.session, this.stdout, this.begin);
    const forget = () => this.pending.remove(place);
    const place: number = this.pending.add({ line, done: work(line).finally(forget) });
    return line;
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
