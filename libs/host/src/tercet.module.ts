import { Module, type DynamicModule, type FactoryProvider, type LoggerService } from '@nestjs/common';
import type { ModuleMetadata, OnModuleDestroy } from '@nestjs/common';
import { Configuration, fileSource, objectSource } from '#config';
import { didYouMean, SetupError } from '#core';
import { importShells } from '#loader';
import type { EnhancerOptions } from '#nest';
import { openLog } from '#telemetry';
import { logThrough } from './application/logger.js';
import { importModules, metadataOf, type UserMetadata } from './application/user-modules.js';
import { OPTIONS, TercetService, type ServiceOptions } from './tercet.service.js';

/** The options of {@link TercetModule.forRoot}. */
export interface TercetOptions extends EnhancerOptions {
  /** The path of a YAML file, or the same settings as an object. The default is `./tercet.yaml`. */
  readonly config?: string | object;
  /** Any of the shells, and `worker`. The default is all. */
  readonly parts?: readonly string[];
  /** Takes Tercet's log in place of stdout. `new Logger('Tercet')` is whichever logger the application uses. */
  readonly logger?: LoggerService;
}

/** The options of {@link TercetModule.forRootAsync}. */
export interface TercetAsyncOptions
  extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider<TercetOptions>, 'inject' | 'useFactory'> {}

const OPTION_NAMES = ['config', 'parts', 'logger', 'globalEnhancers', 'replaces', 'user'];

/**
 * Serves the tools of the Nest application that imports it, on listeners of its own.
 *
 * Import it last in the root module, and call `app.enableShutdownHooks()`. SIGTERM then drains running work before
 * the other imported modules are destroyed.
 *
 * @example
 * ```ts
 * import { Module } from '@nestjs/common';
 * import { TercetModule } from 'tercet';
 *
 * @Module({ imports: [TercetModule.forRoot({ config: 'tercet.yaml', parts: ['mcp', 'worker'] })] })
 * export class AppModule {}
 * ```
 */
@Module({})
export class TercetModule implements OnModuleDestroy {
  /**
   * Reads the configuration and loads the files that it names. Ports and the store are opened when the application is
   * initialized.
   */
  static forRoot(options: TercetOptions = {}): Promise<DynamicModule> {
    const module = serviceOptionsOf(options).then((read) => tercetModule(read));
    // Nest awaits this only when it scans the imports. A rejection before then would end the process as unhandled.
    module.catch(() => undefined);
    return module;
  }

  /**
   * The same, with options that come from the application's providers.
   *
   * @example
   * TercetModule.forRootAsync({
   *   inject: [ConfigService],
   *   useFactory: (config: ConfigService) => ({ config: { store: config.getOrThrow('REDIS_URL'), expose } }),
   * });
   */
  static forRootAsync({ imports = [], inject, useFactory }: TercetAsyncOptions): DynamicModule {
    const resolve = async (...injected: unknown[]) => {
      const options = await serviceOptionsOf(await useFactory(...injected));
      const { configuration } = options;
      if (configuration.settings.modules.length > 0) {
        const message =
          'forRootAsync gets its settings too late to load modules. Import them in the application.';
        throw configuration.error([{ path: ['modules'], message }]);
      }
      await importShells(configuration);
      return options;
    };
    const providers = [{ provide: OPTIONS, inject, useFactory: resolve }];
    return { module: TercetModule, imports: [withService({ imports, providers })] };
  }

  constructor(private readonly tercet: TercetService) {}

  /**
   * The earliest of Nest's stopping hooks, so that running tools still have their providers while they drain. It is
   * here, and not in the service, because Nest destroys a global module after all others.
   * @internal
   */
  onModuleDestroy(): Promise<void> {
    return this.tercet.stop();
  }
}

async function serviceOptionsOf(given: TercetOptions): Promise<ServiceOptions> {
  const stray = Object.keys(given).find((name) => !OPTION_NAMES.includes(name));
  if (stray) throw new SetupError(`TercetModule has no option "${stray}".${didYouMean(stray, OPTION_NAMES)}`);
  const { config = 'tercet.yaml', logger, ...options } = given;
  const configuration = new Configuration(
    typeof config === 'string' ? fileSource(config) : objectSource(config),
  );
  const { log: settings } = configuration.settings;
  const stdout = await openLog(settings, 'stdout');
  // Audit lines use `output`, and stay on stdout.
  const log = logger
    ? Object.assign(await openLog(settings, logThrough(logger)), { output: stdout.output })
    : stdout;
  return { ...options, configuration, log };
}

/** Holds `TercetService`, and whatever the files under `modules` export. */
@Module({})
export class TercetToolsModule {}

/** @param modules Toolsets, Nest modules and defined tools, besides those that the configuration's files export. */
export async function tercetModule(
  options: ServiceOptions,
  modules?: readonly unknown[],
): Promise<DynamicModule> {
  await importShells(options.configuration);
  return { module: TercetModule, imports: [await toolsModule(options.configuration, modules, options)] };
}

/** @param options Absent for an application that is only read, and never initialized. */
export async function toolsModule(
  configuration: Configuration,
  modules: readonly unknown[] = [],
  options?: ServiceOptions,
): Promise<DynamicModule> {
  const exported = await importModules(configuration);
  const { imports, providers } = metadataOf(exported.set('the given modules', modules.flat()));
  return withService({ imports, providers: [...providers, { provide: OPTIONS, useValue: options }] });
}

function withService({ imports, providers }: UserMetadata): DynamicModule {
  return {
    module: TercetToolsModule,
    global: true,
    imports,
    providers: [...providers, TercetService],
    exports: [TercetService],
  };
}
