import { Module, type CanActivate, type INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { SetupError, type Observer } from '#core';
import { createFastify, fastifyAdapter } from './adapter.js';
import { nextRequestId } from './caller-gateway.js';
import { ErrorFilter } from './error.filter.js';
import {
  controllerFor,
  readBody,
  smallBodyParser,
  type ExchangeDependencies,
  type RouteGroup,
} from './exchange.js';
import { LoadShedder } from './load-shedder.js';
import type { HttpServer } from './server.js';

export interface ListenerDependencies extends ExchangeDependencies {
  readonly observer: Observer;
  /** How long a request may wait for an overloaded process. */
  readonly maxWaitMs: number;
}

export interface ListenerOptions {
  readonly groups: readonly RouteGroup[];
  /** Run in this order on every route, after the load shedder. */
  readonly guards: readonly CanActivate[];
  /** A path under which the routes are served as well. */
  readonly prefix?: string;
  /** Origins whose pages get CORS headers. */
  readonly origins?: readonly string[];
}

@Module({})
class HttpListenerModule {}

/**
 * Serves routes on a bound port. Each listener is a Nest application of its own, so its global guards and filter reach
 * neither the other listener nor an application that embeds Tercet.
 */
export async function openListener(
  server: HttpServer,
  { groups, guards, prefix = '', origins = [] }: ListenerOptions,
  dependencies: ListenerDependencies,
): Promise<INestApplication> {
  const filter = new ErrorFilter(dependencies, groups);
  const fastify = createFastify({
    genReqId: nextRequestId,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 1024 },
    frameworkErrors: (error, request, reply) => filter.send(error, request, reply),
  });
  fastify.decorateRequest('caller', null);
  fastify.decorateRequest('credentialExpiresAt', null);
  fastify.decorateRequest('memory', null);
  fastify.decorateReply('readBody', function (caller) {
    return readBody(this, caller, dependencies.limits.body);
  });
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser(['application/json', '*'], smallBodyParser(dependencies.limits.body));

  checkRoutesAreUnique(groups);
  const controllers = groups.flatMap((group) =>
    group.routes.map((route) => controllerFor(dependencies, group, route, prefix)),
  );
  const app = await NestFactory.create({ module: HttpListenerModule, controllers }, fastifyAdapter(fastify), {
    bodyParser: false,
    abortOnError: false,
  });
  const shedder = new LoadShedder(dependencies.maxWaitMs, fastify.routing.bind(fastify));
  app.useGlobalGuards(shedder, ...guards);
  app.useGlobalFilters(filter);
  if (origins.length > 0) {
    const exposedHeaders = ['mcp-session-id', 'www-authenticate', 'retry-after', 'x-request-id', 'location'];
    await fastify.register(import('@fastify/cors'), {
      origin: [...origins],
      methods: ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'],
      exposedHeaders,
    });
  }
  await app.init();
  await fastify.ready();
  server.limitUploadTime(dependencies.limits.body);
  server.serve(shedder.onRequest, shedder.onConnection);
  return app;
}

/** The router would refuse a duplicate too, but without saying whose routes they are. */
function checkRoutesAreUnique(groups: readonly RouteGroup[]): void {
  const owners = new Map<string, string>();
  for (const { name, routes } of groups) {
    for (const { method, path } of routes) {
      const route = `${method} ${path}`;
      const owner = owners.get(route);
      if (owner)
        throw new SetupError(`${route} is a route of both "${owner}" and "${name}". Move one of them.`);
      owners.set(route, name);
    }
  }
}
