import type { CallRequest, Gateway } from 'tercet/shell';
import { abilitiesOf, type Ability, type Meta, type Request } from './envelope.js';
import { ASSUMED, META, MODERN, TASKS_EXTENSION, versionIn } from './protocol.js';
import type { Line } from './transport/line.js';

/** What is to be called. The rest of the call comes from the turn. */
export type Subject = Pick<CallRequest, 'tool' | 'input' | 'kind' | 'wait'>;

const NO_META: Meta = {};

/** One request as a method sees it, whichever revision, transport and path brought it. */
export class Turn {
  readonly id: Request['id'];
  readonly meta: Meta;
  readonly gateway: Gateway;
  readonly version: string;
  /** The client has said that it wants no answer. */
  canceled = false;
  private waits?: AbortController;
  private work?: AbortController;

  constructor(
    request: Request,
    readonly line: Line,
  ) {
    this.id = request.id;
    this.meta = request.params?._meta ?? NO_META;
    this.gateway = line.gateway;

    this.version = this.meta[META.version] ?? versionIn(line.headers) ?? line.session?.version ?? ASSUMED;
  }

  get modern(): boolean {
    return this.version === MODERN;
  }

  /** A 2025 client is asked on the stream of its request, so one that takes no stream can answer nothing. */
  get abilities(): readonly Ability[] | undefined {
    if (this.modern) return abilitiesOf(this.meta[META.capabilities]);
    return this.line.streams ? this.line.session?.abilities : undefined;
  }

  get hasTasksExtension(): boolean {
    return this.modern && this.meta[META.capabilities]?.extensions?.[TASKS_EXTENSION] !== undefined;
  }

  /** Aborts when the client has canceled or gone, or the server is about to stop: the end of any wait. */
  get signal(): AbortSignal {
    return (this.waits ??= this.endingWith(this.line.signal)).signal;
  }

  cancel(): void {
    this.canceled = true;
    this.waits?.abort();
    this.work?.abort();
  }

  notify(method: string, params?: object): void {
    if (!this.canceled) this.line.send({ jsonrpc: '2.0', method, params });
  }

  /** A call with all that this request says about how to run it. */
  callOf({ tool, input, kind, wait }: Subject, listen: CallRequest['listen']): CallRequest {
    const { traceparent, [META.idempotencyKey]: key } = this.meta;
    return {
      tool,
      input,
      kind,
      wait,
      listen,
      idempotencyKey: typeof key === 'string' ? key : undefined,
      traceparent: typeof traceparent === 'string' ? traceparent : undefined,
      abilities: this.abilities,
      abandoned: () => (this.work ??= this.endingWith(this.line.disconnected)).signal,
    };
  }

  private endingWith(other: AbortSignal | undefined): AbortController {
    const controller = new AbortController();
    if (this.canceled || other?.aborted) controller.abort();
    else other?.addEventListener('abort', () => controller.abort(), { once: true });
    return controller;
  }
}
