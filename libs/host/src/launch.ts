import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { loadListener } from '#http';
import { loadShells } from '#loader';
import { prepareStore } from '#store';
import { currentMask } from '#tasks';
import { openLog, type LogTarget } from '#telemetry';
import { nestLogger } from './application/logger.js';
import { explainInjectionError } from './application/user-modules.js';
import type { Runtime, StopOptions } from './runtime/runtime.js';
import { tercetModule, TercetToolsModule } from './tercet.module.js';
import { TercetService, type ServiceOptions } from './tercet.service.js';

export interface LaunchOptions extends Pick<
  ServiceOptions,
  'configuration' | 'parts' | 'module' | 'portless'
> {
  /** Toolsets, Nest modules and defined tools, besides those that the configuration's files export. */
  readonly modules?: readonly unknown[];
  readonly logTo?: LogTarget;
}

export interface Launched {
  readonly runtime: Runtime;
  stop(options?: StopOptions): Promise<void>;
}

/** Starts Tercet as an application of its own. */
export async function launch({ logTo = 'stdout', modules, ...options }: LaunchOptions): Promise<Launched> {
  const { configuration, parts, module, portless } = options;
  const log = await openLog(configuration.settings.log, logTo, currentMask);
  // Once a user's file is loaded, every import passes through the TypeScript hook's thread. So ours go first.
  // An app's module has imported its own shell.
  await Promise.all([
    module ?? loadShells(configuration, parts),
    prepareStore(configuration.settings.store),
    portless || loadListener(),
  ]);

  // There are no routes here, so global enhancers can only be meant for the tools.
  const root = await tercetModule({ ...options, log, isStandalone: true, globalEnhancers: true }, modules);
  const app = await NestFactory.createApplicationContext(root, {
    logger: nestLogger(log),
    abortOnError: false,
  }).catch((error: unknown) => {
    throw explainInjectionError(error, TercetToolsModule);
  });
  const { runtime } = app.get(TercetService);
  return {
    runtime,
    async stop(stopOptions) {
      await runtime.stop(stopOptions);
      await app.close();
    },
  };
}
