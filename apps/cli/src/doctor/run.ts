import { fetchKeys, Identity } from '#access';
import { isObject, messageOf, SetupError, type Catalog, type JsonObject } from '#core';
import { readConfiguration, type Configuration } from '#config';
import { publicUrlOf } from '#host';
import { Outbound } from '#outbound';
import { fetchJson } from '#clients';
import type { ConnectionOptions } from '../connection.js';
import { CommandError } from '../exit.js';
import { embeddingOf, inspect, redirectConsole, type InspectOptions } from '../inspection.js';
import { parseObject } from '../input.js';
import { a2aClient, anpClient, mcpClient } from './clients.js';
import { LocalCore } from './local-core.js';
import { Report, type CheckResult } from './report.js';
import { printRoutes } from './routes.js';
import { Deployment } from './deployment.js';
import { checkStore } from './store.js';
import { TestCall } from './test-call.js';

export interface DoctorOptions extends ConnectionOptions, Pick<InspectOptions, 'app'> {
  readonly tool?: string;
  readonly input?: string;
  readonly json?: boolean;
}

const MODEL_TIMEOUT_MS = 10_000;

const CLIENTS = { mcp: mcpClient, a2a: a2aClient, anp: anpClient };

/** Checks each layer, from the inside out, and resolves to whether none failed. */
export async function runDoctor(named: readonly string[], options: DoctorOptions): Promise<boolean> {
  const input = inputOf(options);
  const shells = Object.entries(CLIENTS).filter(([shell]) => named.length === 0 || named.includes(shell));
  const report = new Report(options.json);
  redirectConsole();

  const loaded = await report.check('configuration', () => load(options));
  if (!loaded) return report.conclude();
  const { configuration, catalog, starting } = loaded;
  const { settings } = configuration;
  const localCore = await starting?.catch(() => undefined);
  try {
    const testCallFor = (tools: Catalog) => new TestCall(tools, { tool: options.tool, input });
    const testCall = catalog && testCallFor(catalog);
    const outbound = new Outbound(settings.egress);
    const deployment = await Deployment.of(settings, options, outbound);
    const didPath = Identity.documentPathOf(publicUrlOf(configuration), settings.anp.did);

    await report.check('store', () => checkStore(configuration));
    for (const issuer of settings.auth.jwt) {
      await report.check(`issuer ${issuer.id}`, async () => {
        const { keys } = await fetchKeys(issuer, { outbound, folder: configuration.source.folder });
        if (keys.length === 0)
          throw new Error(`${issuer.issuer} publishes no keys, so no token can be verified.`);
        return { text: `${issuer.issuer} publishes its keys.` };
      });
    }
    const { assistant } = settings;
    if (assistant) await report.check('model', () => checkModel(assistant.model, outbound));
    const reached = await report.check('public URL', () => deployment.check());
    if (!options.json)
      printRoutes(named.length > 0 ? named : configuration.shellNames, deployment.prefix, didPath);

    if (starting)
      await report.check('core', () =>
        starting.then((local) => local.check(testCallFor(local.core.catalog))),
      );
    else
      report.skip(
        'core',
        'A second copy of the application is not started, since it would run its jobs too.',
      );
    const why = testCall
      ? 'The public URL leads to no gateway.'
      : 'The core did not start, so its tools are not known.';
    for (const [shell, connect] of shells) {
      if (testCall && reached)
        await report.check(shell, async () => testCall.run(await connect(deployment, didPath)));
      else report.skip(shell, why);
    }
    if (settings.directory && reached && shells.some(([shell]) => shell === 'anp'))
      await report.check('directory', () => checkDirectory(deployment));
    return report.conclude();
  } finally {
    await localCore?.stop();
  }
}

interface Loaded {
  readonly configuration: Configuration;
  /** Absent if the core did not start. */
  readonly catalog?: Catalog;
  /** Absent for an application that embeds Tercet, which is only read. */
  readonly starting?: Promise<LocalCore>;
}

async function load(options: DoctorOptions): Promise<CheckResult & Loaded> {
  const embedding = embeddingOf(options);
  const loaded = await (embedding ? inspect(options) : startCore(options));
  const { expose, directory } = loaded.configuration.settings;
  const warnings = [expose.length === 0 && !directory && 'It exposes nothing. Add a rule under "expose".'];
  return { text: `${embedding ?? options.config} is valid.`, warnings, ...loaded };
}

/** Only a start shows every mistake in a configuration. Any other failure is reported for the core. */
async function startCore(options: DoctorOptions): Promise<Loaded> {
  const configuration = readConfiguration(options);
  const starting = LocalCore.start(options);
  const started = await starting.catch((error: unknown) => {
    if (error instanceof SetupError) throw error;
  });
  return { configuration, catalog: started?.core.catalog, starting };
}

async function checkDirectory({ publicUrl, fetch }: Deployment): Promise<CheckResult> {
  const { status, body } = await fetchJson(fetch, `${publicUrl}/anp/discover?limit=1`, {});
  if (status === 200 && isObject(body)) return { text: 'It answers a search.' };
  if (status !== 404) throw new Error(`A search was answered with ${status}: ${JSON.stringify(body ?? '')}`);
  return { text: 'It was not searched.', warnings: ['That needs the key of one of directory.readers.'] };
}

/** Asks for the list of models, which costs no tokens. A server or a key may offer chat alone, so a refusal only warns. */
async function checkModel(
  { url, apiKey }: { url: string; apiKey?: string },
  outbound: Outbound,
): Promise<CheckResult> {
  const headers = apiKey === undefined ? undefined : { authorization: `Bearer ${apiKey}` };
  const { status } = await fetchJson(outbound.trusted, `${url.replace(/\/+$/, '')}/models`, {
    headers,
    timeout: MODEL_TIMEOUT_MS,
  }).catch((cause: unknown) => {
    throw new Error(`${messageOf(cause)} Check assistant.model.url.`, { cause });
  });
  const refusal = `It answered ${status} when asked for its models. Check assistant.model.url and apiKey.`;
  return { text: "The assistant's model server answers.", warnings: [status !== 200 && refusal] };
}

function inputOf({ tool, input }: DoctorOptions): JsonObject | undefined {
  if (input === undefined) return undefined;
  if (tool === undefined) throw new CommandError('--input needs --tool, to say whose input it is.');
  return parseObject('--input', input);
}
