import { launch, ownProcess, readConfiguration, type ProcessOptions } from '#host';
import { fail } from '../failure.js';
import { banner } from './banner.js';
import { developerKey, forDevelopment } from './developer.js';

const options = JSON.parse(process.argv[2] ?? '{}') as ProcessOptions & {
  config: string;
  isRestart: boolean;
};

try {
  const configuration = readConfiguration(options, (data) =>
    forDevelopment(data, developerKey(options.config)),
  );
  const launched = await launch({ configuration });
  const stop = ownProcess(launched, { handBackNow: true });
  // The supervisor disconnects to restart this process, and cannot die without disconnecting.
  process.once('disconnect', stop);
  if (process.connected) process.send?.('ready');
  else stop();
  if (!options.isRestart) console.log(banner(launched.runtime, developerKey(options.config)));
} catch (error) {
  fail(error);
}
