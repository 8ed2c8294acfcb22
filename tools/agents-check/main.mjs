// Checks Tercet with real agent frameworks and a scripted model: as MCP clients, and as A2A clients and servers.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { startGatewayWithApprover } from './gateway.mjs';
import { startModel } from './model.mjs';
import { pythonPrograms } from './python/processes.mjs';

const { values: flags } = parseArgs({
  options: {
    // By default the slow tool outlasts one whole wait, and so meets each client's timeout.
    seconds: { type: 'string', default: '27' },
    'max-wait': { type: 'string' },
    // An interpreter that has python/requirements.txt.
    python: { type: 'string' },
  },
});
if (parseInt(process.versions.node) < 22) throw new Error('The frameworks need Node 22 or later.');

function installFrameworks() {
  const cwd = fileURLToPath(new URL('frameworks', import.meta.url));
  const changedAt = (file) => statSync(`${cwd}/${file}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json')) return;
  const quietly = ['--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['ci', ...quietly], { cwd, stdio: 'inherit' });
}

/** Turns off what the frameworks would send to their makers. Must come before they are loaded. */
function disableTelemetry() {
  for (const name of Object.keys(process.env))
    if (/^(LANGSMITH|LANGCHAIN|OPENAI|OTEL)_/.test(name)) delete process.env[name];
  Object.assign(process.env, {
    LANGSMITH_TRACING: 'false',
    MASTRA_TELEMETRY_DISABLED: '1',
    OPENAI_AGENTS_DISABLE_TRACING: '1',
  });
  const { fetch } = globalThis;
  globalThis.fetch = async (resource, init) => {
    const { hostname, protocol } = new URL(resource.url ?? resource);
    if (hostname === '127.0.0.1' || protocol === 'data:') return fetch(resource, init);
    process.exitCode = 1;
    console.error(`A framework tried to reach ${hostname}.`);
    throw new Error('Only loopback may be reached.');
  };
}

async function check(name, run) {
  try {
    await run();
    console.log(`ok      ${name}`);
  } catch (error) {
    console.log(`FAILED  ${name}. ${error.message}`);
    process.exitCode = 1;
  }
}

installFrameworks();
disableTelemetry();
const [{ mcpChecks }, { a2aChecks }] = await Promise.all([import('./mcp.mjs'), import('./a2a.mjs')]);
const model = await startModel();
const gateway = await startGatewayWithApprover(flags, model);
const python = flags.python && pythonPrograms(flags.python);
// One group at a time, since some MCP clients allow only a few seconds to connect.
for (const checks of [await a2aChecks(gateway, model, python), mcpChecks(gateway, model, python)])
  await Promise.all(checks.map(([name, run]) => check(name, run)));
// The gateways, the model, the approver and most clients are still there.
process.exit();
