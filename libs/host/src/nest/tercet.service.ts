import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { announce, type Announcement } from '#core';
import { Runtime, type RuntimeOptions } from '../runtime.js';
import { discoverTools } from './discover.js';

export const OPTIONS = Symbol('Tercet options');

/** Ties a runtime to the life of a Nest application. */
@Injectable()
export class TercetService implements OnApplicationBootstrap, OnModuleDestroy {
  private started?: Runtime;

  constructor(
    @Inject(OPTIONS) private readonly options: Omit<RuntimeOptions, 'tools'>,
    private readonly modules: ModulesContainer,
  ) {}

  /** Where the shells listen. */
  get url(): string | undefined {
    return this.started?.url;
  }

  get adminUrl(): string | undefined {
    return this.started?.adminUrl;
  }

  /** As `ctx.changed`, for a change that no call made. Before the start nobody is listening. */
  async changed(what: Announcement): Promise<void> {
    if (this.started) await announce(this.started.core, what);
  }

  /** @internal */
  get runtime(): Runtime {
    if (!this.started) throw new Error('Tercet has not started: the application is not initialized yet.');
    return this.started;
  }

  async onApplicationBootstrap(): Promise<void> {
    this.started = await Runtime.start({ ...this.options, tools: discoverTools(this.modules) });
  }

  /** The earliest of Nest's stopping hooks, so that running tools still have their providers while they drain. */
  async onModuleDestroy(): Promise<void> {
    await this.started?.stop();
  }
}
