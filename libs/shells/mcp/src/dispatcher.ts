import { checkBatch, isObject, rpcError, rpcResult, TercetError } from 'tercet/shell';
import type { Json, JsonObject } from 'tercet/shell';
import { plainEra } from './direct.js';
import type { Request } from './envelope.js';
import { faultOf } from './faults.js';
import type { Answer, Line } from './line.js';
import type { Method, Methods, Result } from './method.js';
import { ASSUMED, META, versionIn } from './protocol.js';
import { identityOf, type Service } from './service.js';
import { Turn } from './turn.js';

const ACCEPTED: Answer = { status: 202 };

/** Takes what a client sent to the method that answers it: directly when it is plainly well formed, else through the SDK. */
export class Dispatcher {
  private readonly methods: ReadonlyMap<unknown, Method>;
  private readonly meta: object;
  private readonly stamp: string;

  constructor(
    private readonly service: Service,
    methods: Methods,
  ) {
    this.methods = new Map(Object.entries(methods));
    this.meta = { [META.serverInfo]: identityOf(service, true).serverInfo };
    this.stamp = JSON.stringify({ resultType: 'complete', _meta: this.meta }).slice(1);
  }

  /** @throws TercetError if a batch is refused as a whole. */
  serve(body: Json, line: Line): Promise<Answer> {
    return Array.isArray(body) ? this.serveBatch(body, line) : this.serveOne(body, line);
  }

  private async serveBatch(batch: readonly Json[], line: Line): Promise<Answer> {
    checkBatch(batch, this.service.site.limits);
    const version = versionIn(line.headers) ?? line.session?.version ?? ASSUMED;
    if (version > ASSUMED || !batch.every(mayBeBatched)) {
      throw new TercetError(
        'invalid_request',
        `Only revision ${ASSUMED} has batches, and they may not nest or hold "initialize". Send each request alone.`,
      );
    }
    const answers = await Promise.all(batch.map((message) => this.serveOne(message, line)));
    const bodies = answers.flatMap(({ body }) => body ?? []);
    return bodies.length > 0 ? { body: `[${bodies.join()}]` } : ACCEPTED;
  }

  private serveOne(message: Json, line: Line): Promise<Answer> {
    if (!isObject(message)) return this.throughSdk(message, undefined, line);
    const method = this.methods.get(message.method);
    const era = this.service.settings.direct ? plainEra(message, line.headers) : undefined;
    if (era && message.id === undefined) return Promise.resolve(ACCEPTED);

    const params =
      era && method && (method.only ?? era) === era && method.params.safeParse(message.params ?? {});
    if (!params || !params.success) return this.throughSdk(message, method, line);
    return this.directly(method, params.data, new Turn(message as unknown as Request, line));
  }

  private async directly(method: Method, params: unknown, turn: Turn): Promise<Answer> {
    try {
      return { body: rpcResult(turn.id, this.encode(await method.answer(params, turn), turn)) };
    } catch (thrown) {
      const { error, ...head } = faultOf(thrown, turn);
      return { ...head, body: rpcError(turn.id, error) };
    }
  }

  /** The SDK takes 100 ms and 15 MB to load, and most processes never need it. */
  private async throughSdk(message: Json, method: Method | undefined, line: Line): Promise<Answer> {
    const { throughSdk } = await import('./sdk.js');
    return throughSdk(this.service, message, method, line);
  }

  private encode(result: Result, { modern }: Turn): string {
    if (typeof result === 'string') return modern ? `${result.slice(0, -1)},${this.stamp}` : result;
    return JSON.stringify(
      modern ? { resultType: 'complete', ...result, _meta: { ...result._meta, ...this.meta } } : result,
    );
  }
}

function mayBeBatched(message: Json): boolean {
  if (!isObject(message)) return !Array.isArray(message);
  const meta = (message.params as JsonObject | null | undefined)?._meta;
  return message.method !== 'initialize' && !(isObject(meta) && META.version in meta);
}
