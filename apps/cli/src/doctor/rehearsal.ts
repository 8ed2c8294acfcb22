import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { handleOf } from 'tercet/shell';
import { LOCAL, ruleSettings, TercetError, type Json } from '#core';
import { launch, readConfiguration, type Core, type Launched, type ProcessOptions } from '#host';
import { AgentError } from '#remote';
import type { Finding } from './report.js';
import { overTaskTools, type Trial } from './trial.js';

/**
 * The deployment's core, started in this process with no port, and on a store of its own so that it takes none of the
 * deployment's tasks. What fails here is the fault of no shell and no proxy.
 */
export class Rehearsal {
  static async start(options: ProcessOptions): Promise<Rehearsal> {
    const folder = await mkdtemp(join(tmpdir(), 'tercet-doctor-'));
    const logged: string[] = [];
    const write = (line: string) => {
      const { msg, err } = JSON.parse(line) as { msg: string; err?: Error };
      logged.push(`${msg} ${err?.message ?? ''}`.trim());
    };
    try {
      const apart = { store: join(folder, 'state.db'), log: { level: 'warn' }, audit: { enabled: false } };
      const configuration = readConfiguration(options, (data) => ({ ...data, ...apart, tracing: undefined }));
      const launched = await launch({ configuration, stdio: true, logTo: { write } });
      await untilTried(launched.runtime.core);
      return new Rehearsal(launched, folder, logged);
    } catch (error) {
      await rm(folder, { recursive: true });
      throw error;
    }
  }

  private constructor(
    private readonly launched: Launched,
    private readonly folder: string,
    private readonly logged: readonly string[],
  ) {}

  get core(): Core {
    return this.launched.runtime.core;
  }

  /** Makes the trial call as `local`. Whatever the core has warned of is part of the verdict. */
  async check(trial: Trial): Promise<Finding> {
    const { catalog, configuration, engine } = this.core;
    const tools = trial.candidates.map(({ name }) => name);
    if (tools.length > 0)
      catalog.setRules([...configuration.settings.expose, ruleSettings.parse({ tools, to: ['local'] })]);

    const client = overTaskTools(tools, async (tool, input) => {
      const outcome = await engine.invoker
        .invoke({ caller: LOCAL, shell: 'mcp', requestId: 'doctor' }, { tool, input })
        .catch((error: unknown) => {
          throw error instanceof TercetError ? new AgentError(error.message, { data: error }) : error;
        });
      if (outcome.type === 'failure') throw new AgentError(outcome.error.message, { data: outcome.error });
      return outcome.type === 'task'
        ? handleOf(outcome.task)
        : (JSON.parse(outcome.result.plainJson) as Json);
    });
    const found = await trial.through(client).catch((cause: unknown) => {
      throw new Error([(cause as Error).message, ...this.logged].join('\n'), { cause });
    });
    return { ...found, warnings: [...(found.warnings ?? []), ...this.logged] };
  }

  async stop(): Promise<void> {
    await this.launched.stop({ handBackNow: true });
    await rm(this.folder, { recursive: true });
  }
}

/** A start does not wait for a slow upstream, but its tools may be the only ones that there are to call. */
async function untilTried({ upstreams }: Core): Promise<void> {
  const giveUp = performance.now() + 15_000;
  while (upstreams.health.some(({ state }) => state === 'connecting') && performance.now() < giveUp)
    await sleep(100);
}
