import { fetchKeys } from '#access';
import { isObject, SetupError, type JsonObject } from '#core';
import { readConfiguration, type Configuration } from '#host';
import { Outbound } from '#outbound';
import { fetchJson } from '#remote';
import { openLog } from '#telemetry';
import type { ConnectionOptions } from '../connection.js';
import { CommandError } from '../failure.js';
import { divertConsole } from '../inspection.js';
import { parseObject } from '../json-object.js';
import { a2aClient, anpClient, mcpClient } from './clients.js';
import { Rehearsal } from './rehearsal.js';
import { Report, type Finding } from './report.js';
import { printRoutes } from './routes.js';
import { Site } from './site.js';
import { checkStore } from './store.js';
import { Trial } from './trial.js';

export interface DoctorOptions extends ConnectionOptions {
  readonly tool?: string;
  readonly input?: string;
  readonly json?: boolean;
}

const CLIENTS = { mcp: mcpClient, a2a: a2aClient, anp: anpClient };

/** Checks each layer, from the inside out, and resolves to whether none failed. */
export async function examine(named: readonly string[], options: DoctorOptions): Promise<boolean> {
  const input = inputOf(options);
  const shells = Object.entries(CLIENTS).filter(([shell]) => named.length === 0 || named.includes(shell));
  const report = new Report(options.json);
  divertConsole();

  const loaded = await report.check('configuration', () => load(options));
  if (!loaded) return report.conclude();
  const { configuration, starting } = loaded;
  const { settings } = configuration;
  const rehearsal = await starting.catch(() => undefined);
  try {
    const trialOn = ({ core }: Rehearsal) => new Trial(core.catalog, { tool: options.tool, input });
    const trial = rehearsal && trialOn(rehearsal);
    const outbound = new Outbound(settings.egress);
    const site = await Site.of(settings, options, outbound);
    const didPath = rehearsal?.core.identity?.documentPath;

    const log = await openLog({ level: 'silent', format: 'json' }, 'stderr');
    await report.check('store', () => checkStore(configuration, log));
    for (const issuer of settings.auth.jwt) {
      await report.check(`issuer ${issuer.id}`, async () => {
        const { keys } = await fetchKeys(issuer, outbound);
        if (keys.length === 0)
          throw new Error(`${issuer.issuer} publishes no keys, so no token can be verified.`);
        return { text: `${issuer.issuer} publishes its keys.` };
      });
    }
    const reached = await report.check('public URL', () => site.check());
    if (!options.json) printRoutes(named.length > 0 ? named : configuration.shellNames, site.prefix, didPath);

    await report.check('core', () => starting.then((started) => started.check(trialOn(started))));
    const why = trial
      ? 'The public URL leads to no gateway.'
      : 'The core did not start, so its tools are not known.';
    for (const [shell, connect] of shells) {
      if (trial && reached)
        await report.check(shell, async () => trial.through(await connect(site, didPath)));
      else report.skip(shell, why);
    }
    if (settings.directory && reached && shells.some(([shell]) => shell === 'anp'))
      await report.check('directory', () => checkDirectory(site));
    return report.conclude();
  } finally {
    await rehearsal?.stop();
  }
}

/** Only a start shows every mistake in a configuration. Any other reason for not starting is the core's. */
async function load(
  options: DoctorOptions,
): Promise<Finding & { configuration: Configuration; starting: Promise<Rehearsal> }> {
  const configuration = readConfiguration(options);
  const starting = Rehearsal.start(options);
  await starting.catch((error: unknown) => {
    if (error instanceof SetupError) throw error;
  });
  const { expose, directory } = configuration.settings;
  const warnings = [expose.length === 0 && !directory && 'It exposes nothing. Add a rule under "expose".'];
  return { text: `${options.config} is valid.`, warnings, configuration, starting };
}

async function checkDirectory({ publicUrl, fetch }: Site): Promise<Finding> {
  const { status, body } = await fetchJson(fetch, `${publicUrl}/anp/discover?limit=1`, {});
  if (status === 200 && isObject(body)) return { text: 'It answers a search.' };
  if (status !== 404) throw new Error(`A search was answered with ${status}: ${JSON.stringify(body ?? '')}`);
  return { text: 'It was not searched.', warnings: ['That needs the key of one of directory.readers.'] };
}

function inputOf({ tool, input }: DoctorOptions): JsonObject | undefined {
  if (input === undefined) return undefined;
  if (tool === undefined) throw new CommandError('--input needs --tool, to say whose input it is.');
  return parseObject('--input', input);
}
