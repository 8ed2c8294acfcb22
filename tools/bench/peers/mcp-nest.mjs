import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { McpStrategy, StreamableHttpTransport } from '@rekog/mcp-nest';
import { setup, tools } from '../workload.mjs';
import { answer, info, parameters } from './mcp.mjs';

const transport = new StreamableHttpTransport({
  statefulMode: true,
  enableJsonResponse: true,
  responseMode: 'json',
});
const strategy = new McpStrategy({ ...info, transports: [transport] });
// Tools that are registered directly skip Nest's pipes and interceptors.
for (const tool of tools) strategy.registerTool({ ...tool, parameters, handler: answer });

class App {}
Module({})(App);

const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false });
strategy.setHttpAdapter(app.getHttpAdapter());
app.connectMicroservice({ strategy });
await app.startAllMicroservices();
await app.listen(setup.port, '127.0.0.1');
