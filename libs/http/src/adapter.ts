import { SetMetadata } from '@nestjs/common';
import { AbstractHttpAdapter } from '@nestjs/core';
import { fastify as Fastify, type FastifyServerOptions } from 'fastify';
import type { FastifyContextConfig, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { noop } from 'rxjs';
import type { Route } from 'tercet/shell';

type Handler = (request: FastifyRequest, reply: FastifyReply) => unknown;

const ROUTE_CONFIG = 'tercet:route-config';

/** Gives a controller's route the `config` that guards and the filter read from `request.routeOptions`. */
export const RouteConfig = (config: FastifyContextConfig) => SetMetadata(ROUTE_CONFIG, config);

/** No route has a Fastify schema, so its own compilers, which are some eighty modules, are not loaded. */
export function createFastify(options?: FastifyServerOptions): FastifyInstance {
  const refuse = () => {
    throw new Error('A route cannot have a Fastify schema.');
  };
  const compilersFactory = { buildValidator: refuse, buildSerializer: refuse };
  return Fastify({ ...options, schemaController: { compilersFactory } });
}

/** The abstract methods left out below are for views, middleware and replies, which no route here has Nest handle. */
const BaseAdapter = AbstractHttpAdapter as unknown as new (instance: FastifyInstance) => AbstractHttpAdapter;

/**
 * Lets Nest put its routes on a Fastify instance. Each version of `@nestjs/platform-fastify` works with one major
 * version of Nest, and no package manager would choose the one that fits the application that Tercet is installed in.
 */
export function fastifyAdapter(fastify: FastifyInstance = createFastify()): AbstractHttpAdapter {
  const route = (method: Route['method']) => (url: string, handler: Handler) =>
    fastify.route({
      method,
      url,
      config: Reflect.getMetadata(ROUTE_CONFIG, handler) as FastifyContextConfig,
      handler: url.includes(':') ? withoutEmptyParams(handler) : handler,
    });

  return Object.assign(new BaseAdapter(fastify), {
    get: route('GET'),
    post: route('POST'),
    put: route('PUT'),
    patch: route('PATCH'),
    delete: route('DELETE'),
    initHttpServer: noop,
    getRequestMethod: (request: FastifyRequest) => request.method,
    getRequestUrl: (request: FastifyRequest) => request.url,
    // Nest sets a default status before each handler, and `Exchange` sends its own.
    status: noop,
    isHeadersSent: (reply: FastifyReply) => reply.sent || reply.raw.headersSent,
    setErrorHandler: fastify.setErrorHandler.bind(fastify),
    setNotFoundHandler: fastify.setNotFoundHandler.bind(fastify),
    close: () => fastify.close(),
  });
}

/** Fastify's router would match `/tasks//cancel` to `/tasks/:id/cancel`. */
function withoutEmptyParams(handler: Handler): Handler {
  return (request, reply) => {
    const isEmpty = Object.entries(request.params as object).some(([name, value]) => !value && name !== '*');
    if (!isEmpty) return handler(request, reply);
    reply.callNotFound();
    return undefined;
  };
}
