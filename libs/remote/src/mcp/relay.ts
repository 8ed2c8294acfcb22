import { randomUUID } from 'node:crypto';
import { messageOf, TercetError, ToolError, type Failure, type Store } from '#core';

export type Bus = Pick<Store, 'commit' | 'subscribe'>;

interface Envelope {
  readonly id: string;
  readonly from?: string;
  readonly body?: unknown;
  readonly error?: Failure;
}

const PATIENCE = 10_000;
const GONE =
  'The process that held the call to the upstream is gone. The call may or may not have taken effect.';

/** Any worker may take up a task, but an open request or a child is in one process. This carries requests there. */
export class Relay<Request, Response> {
  readonly address = randomUUID();
  private subscribing?: Promise<() => void>;
  private readonly waiting = new Map<string, (reply: Envelope) => void>();

  constructor(
    private readonly bus: Bus,
    private readonly serve: (request: Request) => Promise<Response>,
  ) {}

  /** Makes this process reachable at its address. */
  async open(): Promise<void> {
    this.subscribing ??= this.bus.subscribe(`relay/${this.address}`, (text) => text && this.hear(text));
    await this.subscribing.catch((error: unknown) => {
      this.subscribing = undefined;
      throw error;
    });
  }

  async ask(address: string, request: Request): Promise<Response> {
    if (address === this.address) return this.serve(request);
    await this.open();
    const id = randomUUID();
    const { body, error } = await new Promise<Envelope>((resolve, reject) => {
      const timer = setTimeout(resolve, PATIENCE, { id, error: { code: 'outcome_unknown', message: GONE } });
      this.waiting.set(id, (reply) => {
        clearTimeout(timer);
        resolve(reply);
      });
      this.publish(address, { id, from: this.address, body: request }).catch(reject);
    }).finally(() => this.waiting.delete(id));
    if (!error) return body as Response;
    throw error.code === 'tool_error'
      ? new ToolError(error.message)
      : new TercetError(error.code, error.message);
  }

  async close(): Promise<void> {
    (await this.subscribing)?.();
  }

  private hear(text: string): void {
    const envelope = JSON.parse(text) as Envelope;
    const { id, from, body } = envelope;
    if (!from) return this.waiting.get(id)?.(envelope);
    const failed = (error: unknown) => {
      const code = error instanceof TercetError ? error.code : 'outcome_unknown';
      return { id, error: { code, message: messageOf(error) } };
    };
    this.serve(body as Request)
      .then((response) => ({ id, body: response }), failed)
      .then((reply) => this.publish(from, reply))
      .catch(() => undefined);
  }

  private async publish(address: string, envelope: Envelope): Promise<void> {
    await this.bus.commit([{ publish: `relay/${address}`, message: JSON.stringify(envelope) }]);
  }
}
