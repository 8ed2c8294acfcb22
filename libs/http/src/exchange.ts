import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Controller, Req, RequestMapping, RequestMethod, Res, type Type } from '@nestjs/common';
import type { FastifyContentTypeParser, FastifyReply, FastifyRequest } from 'fastify';
import {
  parseJson,
  type Gateway,
  type OpenShell,
  type Reply,
  type Route,
  type ShellRequest,
} from 'tercet/shell';
import type { Access, Authenticator } from '#access';
import {
  ANONYMOUS,
  authenticatedId,
  MAX_TIMER_MS,
  type Caller,
  type CallerIdentity,
  type CallRequest,
  type Json,
  type Origin,
  type ReplyMemory,
} from '#core';
import { RouteConfig } from './adapter.js';
import { discardBody, explainMalformed, readLargeBody } from './body.js';
import { CallerGateway, type GatewayDependencies } from './caller-gateway.js';
import { onceClosed, STALL_TIMEOUT_MS } from './connection.js';
import { BUDGETS, RequestMemory } from './request-memory.js';
import { STREAM_HEADERS, writeStream, type OpenStreams } from './streams.js';

export interface HostRoute extends Route<Exchange> {
  /** For a load balancer's probes, which pass no guard. */
  readonly probe?: boolean;
}

/** Routes that share an error format: a shell's, or some of Tercet's own. */
export interface RouteGroup extends Pick<OpenShell, 'refuse'> {
  readonly name: string;
  readonly routes: readonly HostRoute[];
  /** Its GET routes are an operator's searches, in which a typo is not worth an audit record. */
  readonly hasSearches?: boolean;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    group?: RouteGroup;
  }

  interface FastifyRequest {
    memory: RequestMemory | null;
  }
}

export interface ExchangeDependencies extends GatewayDependencies {
  readonly streams: OpenStreams;
  readonly authenticator: Pick<Authenticator, 'watch'>;
}

type Chunk = string | Uint8Array;

const MAX_UNENCODED_LENGTH = 16_384;
/** A body or a reply up to this size takes about as much memory as its connection, and is not counted. */
const SMALL_BYTES = 16_384;
const NO_BODY = new Uint8Array();

/**
 * Makes a Nest controller of a route, so that the listener's guards and filter apply to it.
 * @param prefix The path of `publicUrl`. A proxy may strip it or not, so the route is served both ways.
 */
export function controllerFor(
  dependencies: ExchangeDependencies,
  group: RouteGroup,
  route: HostRoute,
  prefix: string,
): Type {
  const { path } = route;
  const access: Access = route.probe ? 'probe' : route.public ? 'public' : 'caller';

  @Controller()
  class RouteController {
    @RequestMapping({ path: prefix ? [path, prefix + path] : path, method: RequestMethod[route.method] })
    @RouteConfig({ access, group, path })
    async handle(@Req() request: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
      const caller = request.caller ?? ANONYMOUS;
      if (BUDGETS.unsent.used > 0 && !route.probe && BUDGETS.unsent.hasReserved(authenticatedId(caller)))
        await memoryOf(reply, caller).waitForReplies();
      if (request.body === null) await readBody(reply, caller, dependencies.limits.body);
      const exchange = new Exchange(dependencies, group.name, path, request, reply);
      exchange.send(await route.handle(exchange));
    }
  }
  return RouteController;
}

/**
 * Reads a small body at once. A larger one is left unread, as `null`, until the guards have said whose it is.
 * A body stays bytes until a route calls `json()`: signatures cover the bytes, and a refused request is never parsed.
 */
export function smallBodyParser(limit: number): FastifyContentTypeParser {
  const max = Math.min(limit, SMALL_BYTES);
  return (request, payload, done) => {
    if (Number(request.headers['content-length']) > max) {
      done(null, null);
      return;
    }
    const chunks: Buffer[] = [];
    let size = 0;
    const onEnd = () => done(null, Buffer.concat(chunks, size));
    const onData = (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size <= max) return;
      payload.off('data', onData).off('end', onEnd).pause().unshift(Buffer.concat(chunks, size));
      done(null, null);
    };
    payload.on('data', onData).on('end', onEnd);
  };
}

/** Reads what `smallBodyParser` left unread, on a caller's account. */
export async function readBody(reply: FastifyReply, caller: Caller, limit: number): Promise<Uint8Array> {
  const { request } = reply;
  return (request.body = await readLargeBody(request.raw, memoryOf(reply, caller), limit));
}

function memoryOf({ request, raw }: FastifyReply, caller: Caller): RequestMemory {
  return (request.memory ??= new RequestMemory(authenticatedId(caller), raw));
}

/** One request and its reply. */
export class Exchange implements ShellRequest, ReplyMemory {
  readonly origin: Origin;
  readonly gateway: Gateway;
  #ending?: AbortController;
  #disconnected?: AbortSignal;
  #isStream = false;
  readonly #dependencies: ExchangeDependencies;
  readonly #request: FastifyRequest;
  readonly #reply: FastifyReply;

  constructor(
    dependencies: ExchangeDependencies,
    shell: string,
    readonly path: string,
    request: FastifyRequest,
    reply: FastifyReply,
  ) {
    this.#dependencies = dependencies;
    this.#request = request;
    this.#reply = reply;
    const caller = request.caller ?? ANONYMOUS;
    this.origin = { caller, shell, requestId: request.id, address: request.ip, memory: this };
    this.gateway = new CallerGateway(dependencies, this.origin, this);
  }

  get method(): string {
    return this.#request.method;
  }

  get headers(): IncomingHttpHeaders {
    return this.#request.headers;
  }

  get params(): ShellRequest['params'] {
    return this.#request.params as ShellRequest['params'];
  }

  get query(): URLSearchParams {
    return new URLSearchParams(/\?.*/.exec(this.#request.url)?.[0]);
  }

  get body(): Uint8Array {
    return (this.#request.body as Uint8Array | null | undefined) ?? NO_BODY;
  }

  get signal(): AbortSignal {
    return this.#endingController.signal;
  }

  get retain(): CallRequest['retain'] {
    return this.#request.memory?.retain;
  }

  get disconnected(): AbortSignal {
    if (!this.#disconnected) {
      const controller = new AbortController();
      const { raw } = this.#reply;
      this.#disconnected = controller.signal;
      onceClosed(raw, () => {
        if (!raw.writableFinished) controller.abort();
      });
    }
    return this.#disconnected;
  }

  json(): Json {
    try {
      return parseJson(this.body, this.#dependencies.limits);
    } catch (error) {
      throw explainMalformed(error, this.headers);
    }
  }

  readWithRoom<T>(bytes: number, read: () => Promise<T>): Promise<T> {
    return this.#memory.readWithRoom(bytes, read);
  }

  releaseRoom(): void {
    this.#request.memory?.releaseRoom();
  }

  reserveUnsent(bytes: number): (() => void) | undefined {
    return this.#memory.reserveUnsent(bytes);
  }

  /** Lets a route write the body of its reply itself. The response counts as one of that caller's open streams. */
  takeOver(caller: CallerIdentity, { status = 200, headers }: Reply): ServerResponse {
    const reply = this.#reply;
    this.#dependencies.streams.reserve(caller, reply.raw);
    const common = { ...(reply.getHeaders() as OutgoingHttpHeaders), 'x-request-id': this.origin.requestId };
    return reply.hijack().raw.writeHead(status, { ...common, ...headers });
  }

  reserveStream(): void {
    if (this.#isStream) return;
    this.#dependencies.streams.reserve(this.origin.caller, this.#reply.raw);
    this.#dependencies.authenticator.watch(this.#reply);
    this.#isStream = true;

    const { credentialExpiresAt } = this.#request;
    if (credentialExpiresAt === null) return;
    const ending = this.#endingController;
    const timer = setTimeout(() => ending.abort(), Math.min(credentialExpiresAt - Date.now(), MAX_TIMER_MS));
    onceClosed(this.#reply.raw, () => clearTimeout(timer));
  }

  send({ status = 200, headers, body, stream }: Reply): void {
    const reply = this.#reply;
    if (reply.raw.headersSent) return;
    if (stream) this.reserveStream();
    const allHeaders = reply.getHeaders() as OutgoingHttpHeaders;
    allHeaders['x-request-id'] = this.origin.requestId;
    const chunks = chunksOf(body);
    const size = chunks.reduce((sum, chunk) => sum + Buffer.byteLength(chunk), 0);
    if (body !== undefined) {
      allHeaders['content-type'] = 'application/json';
      allHeaders['content-length'] = size;
    }
    Object.assign(allHeaders, headers);

    const { raw } = reply.hijack();
    if (this.#request.body === null && !discardBody(this.#request.raw)) allHeaders.connection = 'close';
    if (stream) {
      void this.#sendStream(raw.writeHead(status, { ...STREAM_HEADERS, ...allHeaders }), stream);
      return;
    }
    this.#answered();
    if (size > SMALL_BYTES) raw.setTimeout(STALL_TIMEOUT_MS);
    // The work is done, so an error in place of its reply would be untrue. A closed connection claims nothing.
    if (size > SMALL_BYTES && !this.reserveUnsent(size)) raw.destroy();
    else sendBatched(raw.writeHead(status, allHeaders), chunks);
  }

  async #sendStream(response: ServerResponse, events: NonNullable<Reply['stream']>): Promise<void> {
    try {
      await writeStream(response, events, this);
    } catch (error) {
      this.gateway.disclose(error);
    }
    this.#answered();
  }

  /** A run may keep its origin, and so this request, for much longer. */
  #answered(): void {
    this.#request.memory?.answered();
    this.#request.body = undefined;
  }

  get #memory(): RequestMemory {
    return memoryOf(this.#reply, this.origin.caller);
  }

  get #endingController(): AbortController {
    return (this.#ending ??= this.#dependencies.streams.controllerFor(this.#reply.raw));
  }
}

/** Node measures and copies a string several times as it sends it, so a long one is cheaper to encode first. */
function chunksOf(body: Reply['body'] = []): readonly Chunk[] {
  const chunks = typeof body === 'string' || body instanceof Uint8Array ? [body] : body;
  return chunks.map((chunk) =>
    typeof chunk === 'string' && chunk.length > MAX_UNENCODED_LENGTH ? Buffer.from(chunk) : chunk,
  );
}

let pendingReplies: [ServerResponse, readonly Chunk[]][] = [];

/**
 * Sends the body after the event loop has handled every other request that has arrived. Writing to a socket is the
 * most expensive part of a small call, and costs much less when the writes follow one another.
 */
function sendBatched(response: ServerResponse, body: readonly Chunk[]): void {
  if (pendingReplies.push([response, body]) === 1) setImmediate(flushReplies);
}

function flushReplies(): void {
  const replies = pendingReplies;
  pendingReplies = [];
  for (const [response, body] of replies) {
    // `end(text)` would add an empty chunk, and Node's fast path for writing a string takes only one.
    response.cork();
    for (const chunk of body) response.write(chunk);
    response.uncork();
    response.end();
  }
}
