import { Module } from '@nestjs/common';
import { loadAssistant, Usage } from '#assistant';
import { Configuration } from '#config';
import { Catalog, toEntry, type Store } from '#core';
import { Outbound } from '#outbound';
import { CatalogModule } from './catalog.module.js';
import { OutboundModule } from './outbound.module.js';
import { STORE, StoreModule } from './store.module.js';
import { Telemetry, TelemetryModule } from './telemetry.module.js';

/** The stream of one turn. Each token comes in some hundreds of bytes of JSON. */
const MAX_RESPONSE_BYTES = 64 * 2 ** 20;

@Module({
  imports: [CatalogModule, OutboundModule, StoreModule, TelemetryModule],
  providers: [
    {
      provide: 'The assistant',
      inject: [Configuration, Catalog, Outbound, STORE, Telemetry],
      useFactory: (
        configuration: Configuration,
        catalog: Catalog,
        outbound: Outbound,
        store: Store,
        telemetry: Telemetry,
      ) => mountAssistant(configuration, catalog, { outbound, store, telemetry }),
    },
  ],
})
export class AssistantModule {}

interface Dependencies {
  readonly outbound: Outbound;
  readonly store: Store;
  readonly telemetry: Telemetry;
}

/**
 * Adds the tool `assistant` to a catalog, if the configuration has one.
 * @param dependencies Absent for a catalog that is only read.
 */
export async function mountAssistant(
  { settings: { assistant: settings, description } }: Configuration,
  catalog: Catalog,
  dependencies?: Dependencies,
): Promise<void> {
  if (!settings) return;
  const { defineAssistant } = await loadAssistant();
  const model = { ...settings.model, ...(dependencies && connect(settings.perCaller, dependencies)) };
  catalog.mount('the "assistant" setting', [toEntry(defineAssistant({ ...settings, description, model }))]);
}

function connect(
  limits: ConstructorParameters<typeof Usage>[0],
  { outbound, store, telemetry: { metrics } }: Dependencies,
) {
  const turns = metrics.counter(
    'tercet_assistant_turns_total',
    "Requests to the assistant's model, by how they ended: ok, or an error code.",
    ['outcome'],
  );
  const tokens = metrics.counter(
    'tercet_assistant_tokens_total',
    "Tokens of the assistant's model: input or output.",
    ['type'],
  );
  for (const type of ['input', 'output']) tokens.inc({ type }, 0);
  return {
    fetch: (url: string | URL | Request, init?: RequestInit) =>
      outbound.trusted(url, { ...init, timeout: Infinity, maxBytes: MAX_RESPONSE_BYTES }),
    meter: new Usage(limits, store, (outcome, used) => {
      turns.inc({ outcome });
      for (const type of ['input', 'output'] as const) tokens.inc({ type }, used[type]);
    }),
  };
}
