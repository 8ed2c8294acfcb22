import 'reflect-metadata';
import { AsyncLocalStorage } from 'node:async_hooks';
import { Body, Controller, HttpCode, Module, Post, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { setup } from '../workload.mjs';
import { respond } from './mcp.mjs';

const guard = { canActivate: (context) => context.switchToHttp().getRequest().headers.host !== undefined };

/** Tercet ties an error in a handler's callback to its call in this way. Before Node 24, that slows every promise down. */
const scopes = setup.scoped && new AsyncLocalStorage();

class Mcp {
  post(message) {
    return scopes ? scopes.run({}, respond, message) : respond(message);
  }
}
const post = Object.getOwnPropertyDescriptor(Mcp.prototype, 'post');
Body()(Mcp.prototype, 'post', 0);
Reflect.decorate([Post(), HttpCode(200), UseGuards(guard)], Mcp.prototype, 'post', post);
Controller('mcp')(Mcp);

class App {}
Module({ controllers: [Mcp] })(App);

// As in Tercet, Fastify does not load its compilers for schemas.
const compilersFactory = { buildValidator() {}, buildSerializer() {} };
const adapter = new FastifyAdapter({ bodyLimit: 4 * 2 ** 20, schemaController: { compilersFactory } });
const app = await NestFactory.create(App, adapter, { logger: false });
await app.listen(setup.port, '127.0.0.1');
