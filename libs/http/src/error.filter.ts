import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { problem } from 'tercet/shell';
import { TercetError, type ErrorCode, type Observer } from '#core';
import { Exchange, type ExchangeDependencies, type RouteGroup } from './exchange.js';

const TYPOS = new Set<ErrorCode>(['invalid_request', 'invalid_input', 'unknown_tool']);
/** The messages of other errors can quote the request's body, which an audit record must not hold. */
const WITH_REASON = new Set<ErrorCode>(['unauthenticated', 'forbidden', 'rate_limited']);
const MAX_REASON_LENGTH = 200;

/** Sends every error that a route or a guard throws in the format of that route's protocol. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  constructor(
    private readonly dependencies: ExchangeDependencies & { readonly observer: Observer },
    private readonly groups: readonly RouteGroup[],
  ) {}

  catch(thrown: unknown, host: ArgumentsHost): void {
    this.send(thrown, host.getArgByIndex(0), host.getArgByIndex(1));
  }

  send(thrown: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const { group, path = '' } = request.routeOptions.config;
    const exchange = new Exchange(this.dependencies, group?.name ?? 'http', path, request, reply);
    const error = this.fromFramework(thrown) ?? exchange.gateway.disclose(thrown);
    const isTypo = group?.hasSearches && request.method === 'GET' && TYPOS.has(error.code);
    if (!isTypo) this.observe(error, exchange);
    exchange.send(group ? group.refuse(error, exchange) : problem(error));
  }

  private observe({ code, message }: TercetError, { origin, method, path }: Exchange): void {
    const { caller, shell, address, requestId } = origin;
    this.dependencies.observer.observe({
      event: 'refusal',
      outcome: code,
      caller,
      shell,
      address,
      requestId,
      route: path ? `${method} ${path}` : undefined,
      reason: WITH_REASON.has(code) ? message.slice(0, MAX_REASON_LENGTH) : undefined,
    });
  }

  private get pathHint(): string {
    const routes = this.groups.flatMap(({ routes }) => routes);
    const roots = new Set(routes.map(({ path }) => path.split('/', 2).join('/')));
    return `This listener's paths start with ${[...roots].sort().join(', ')}.`;
  }

  private fromFramework(thrown: unknown): TercetError | undefined {
    const status =
      thrown instanceof HttpException
        ? thrown.getStatus()
        : (thrown as Partial<FastifyError> | null)?.statusCode;
    if (status === 404)
      return new TercetError(
        'not_found',
        `Nothing is served at this path with this method. ${this.pathHint}`,
      );
    if (status === undefined || status >= 500) return undefined;
    return new TercetError('invalid_request', `The request is malformed: ${(thrown as Error).message}.`);
  }
}
