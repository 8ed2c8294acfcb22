import type { CallRequest, Gateway } from 'tercet/shell';
import { abilitiesOf, type Ability, type Meta, type Request } from './envelope.js';
import type { Line } from './line.js';
import { ASSUMED, META, MODERN, TASKS_EXTENSION, versionIn } from './protocol.js';

const NO_META: Meta = {};

/** One request as a method sees it, whichever revision, transport and path brought it. */
export class Turn {
  readonly id: Request['id'];
  readonly meta: Meta;
  readonly gateway: Gateway;
  readonly version: string;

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

  /** A call with all that this request says about how to run it. */
  callOf(tool: string, input: unknown): CallRequest {
    const { traceparent, [META.idempotencyKey]: key } = this.meta;
    return {
      tool,
      input,
      idempotencyKey: typeof key === 'string' ? key : undefined,
      traceparent: typeof traceparent === 'string' ? traceparent : undefined,
      abilities: this.abilities,
      abandoned: () => this.line.disconnected,
    };
  }
}
