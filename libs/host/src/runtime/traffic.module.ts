import { Module } from '@nestjs/common';
import type { Log, Store } from '#core';
import { Engine } from '#tasks';
import { TrafficRecorder } from '#telemetry';
import { LOG } from './context.module.js';
import { EngineModule } from './engine.module.js';
import { STORE, StoreModule } from './store.module.js';
import { Teardown } from './teardown.js';
import { Telemetry, TelemetryModule } from './telemetry.module.js';
import { UPSTREAMS, UpstreamsModule, type UpstreamsService } from './upstreams.module.js';

/** Every process reports its calls for the console's overview, whether or not it serves the console itself. */
@Module({
  imports: [EngineModule, StoreModule, TelemetryModule, UpstreamsModule],
  providers: [
    {
      provide: TrafficRecorder,
      inject: [STORE, Telemetry, Engine, UPSTREAMS, LOG, Teardown],
      useFactory: openRecorder,
    },
  ],
  exports: [TrafficRecorder],
})
export class TrafficModule {}

function openRecorder(
  store: Store,
  { metrics }: Telemetry,
  engine: Engine,
  upstreams: UpstreamsService,
  log: Log,
  teardown: Teardown,
): TrafficRecorder {
  const readings = async () => ({
    queued: (await engine.stats().catch(() => undefined))?.states.queued,
    upstreamsDown: upstreams.health.filter(({ state }) => state === 'down').map(({ name }) => name),
  });
  return teardown.use(new TrafficRecorder({ store, metrics, process: engine.processId, readings, log }));
}
