import { checkBatch, compiled, isObject, rpcResult, TercetError } from 'tercet/shell';
import type { Json, JsonObject } from 'tercet/shell';
import { relayResponse } from '../calls/client-requests.js';
import type { Request } from '../envelope.js';
import { Page, paramsFor, type Method, type Methods, type Result } from '../method.js';
import { ASSUMED, META, versionIn } from '../protocol.js';
import { identityOf, type Service } from '../service.js';
import { cancelRequest } from '../sessions/cancellation.js';
import { ACCEPTED, inBatch, textOf, type Answer, type Line } from '../transport/line.js';
import { Turn } from '../turn.js';
import { plainEra } from './direct.js';
import { answerTo } from './faults.js';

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
    const answers = await Promise.all(
      batch.map((message, index) => this.serveOne(message, inBatch(line, index))),
    );
    const bodies = answers.flatMap(({ body }) => (body ? textOf(body) : []));
    return bodies.length > 0 ? { body: `[${bodies.join()}]` } : ACCEPTED;
  }

  private serveOne(message: Json, line: Line): Promise<Answer> {
    if (!isObject(message)) return this.throughSdk(message, undefined, line);
    const era = this.service.settings.direct ? plainEra(message, line.headers) : undefined;
    if (message.id === undefined || message.method === undefined)
      return this.receive(message, era !== undefined, line);

    const method = this.methods.get(message.method);
    const params =
      era &&
      method &&
      (method.only ?? era) === era &&
      compiled(method.params).safeParse(message.params ?? {});
    if (!params || !params.success) return this.throughSdk(message, method, line);
    const turn = new Turn(message as unknown as Request, line);
    return this.directly(() => method.answer(params.data, turn), turn);
  }

  /** Acts on a notification or a response. */
  private async receive(message: JsonObject, isPlain: boolean, line: Line): Promise<Answer> {
    const answer = isPlain ? ACCEPTED : await this.throughSdk(message, undefined, line);
    if (answer.status !== ACCEPTED.status) return answer;
    if (message.method === undefined) await relayResponse(this.service, line, message);
    if (message.method === 'notifications/cancelled') await cancelRequest(this.service, line, message.params);
    return answer;
  }

  private async directly(answer: () => Result | Promise<Result>, turn: Turn): Promise<Answer> {
    try {
      const result = await answer();
      return turn.canceled ? ACCEPTED : { body: this.encode(result, turn) };
    } catch (thrown) {
      return answerTo(thrown, turn);
    }
  }

  /** The SDK is slow to load and large, and most processes never need it. */
  private async throughSdk(message: Json, method: Method | undefined, line: Line): Promise<Answer> {
    const { throughSdk } = await import('./sdk.js');
    const answer = await throughSdk(this.service, message, method, line);
    if (answer || !method) return answer ?? ACCEPTED;
    const request = message as unknown as Request;
    const turn = new Turn(request, line);
    return this.directly(() => method.answer(paramsFor(method, request), turn), turn);
  }

  private encode(result: Result, { id, modern }: Turn): Answer['body'] {
    if (typeof result === 'string')
      return rpcResult(id, modern ? `${result.slice(0, -1)},${this.stamp}` : result);
    if (result instanceof Page) {
      const opening = rpcResult(id, '').slice(0, -1);
      return [opening, result.bytes, `${result.more}${modern ? `,${this.stamp}` : '}'}}`];
    }
    const meta = modern && { _meta: { ...result._meta, ...this.meta } };
    return rpcResult(id, JSON.stringify(meta ? { resultType: 'complete', ...result, ...meta } : result));
  }
}

function mayBeBatched(message: Json): boolean {
  if (!isObject(message)) return !Array.isArray(message);
  const meta = (message.params as JsonObject | null | undefined)?._meta;
  return message.method !== 'initialize' && !(isObject(meta) && META.version in meta);
}
