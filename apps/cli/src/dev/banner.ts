import { exampleInput, type JsonObject, type ToolInfo } from '#core';
import type { Runtime } from '#host';
import { DEVELOPER } from './developer.js';

interface Sample {
  readonly path: string;
  readonly discovery?: string;
  readonly headers?: readonly string[];
  request(tool: string, input: JsonObject): { method: string; params: JsonObject };
}

const SAMPLES: Record<string, Sample> = {
  mcp: {
    path: '/mcp',
    request: (name, input) => ({ method: 'tools/call', params: { name, arguments: input } }),
  },
  a2a: {
    path: '/a2a',
    discovery: '/.well-known/agent-card.json',
    headers: ['A2A-Version: 1.0'],
    request: (skill, input) => ({
      method: 'SendMessage',
      params: { message: { messageId: 'hello', role: 'ROLE_USER', parts: [{ data: { skill, input } }] } },
    }),
  },
  anp: { path: '/anp/rpc', discovery: '/anp/ad.json', request: (method, params) => ({ method, params }) },
};

const shellQuote = (text: string) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

/** What `tercet dev` prints once it is up: where things are, the key, and a call to paste for each protocol. */
export function banner({ core, adminUrl = '' }: Runtime, key: string): string {
  const { publicUrl } = core;
  const shells = Object.entries(SAMPLES);
  const places = shells.map(([shell, { path, discovery }]) => {
    return `  ${shell.toUpperCase()}      ${publicUrl}${path}${discovery ? `  (described at ${discovery})` : ''}`;
  });
  const calls = shells.flatMap(([shell, sample]) => {
    const tool = showcase(core.catalog.visibleTo(DEVELOPER, shell).tools);
    if (!tool) return [];
    const headers = [
      `Authorization: Bearer ${key}`,
      'Content-Type: application/json',
      ...(sample.headers ?? []),
    ];
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, ...sample.request(tool.name, exampleInput(tool)) });
    const flags = headers.map((header) => `-H ${shellQuote(header)}`).join(' ');
    return `# ${tool.name} over ${shell.toUpperCase()}\ncurl ${publicUrl}${sample.path} ${flags} \\\n  -d ${shellQuote(body)}`;
  });
  const nothing = 'The developer key may use no tool yet. Add group:developers to a rule under "expose".';
  return [
    `\nTercet is serving ${core.configuration.settings.name}.\n`,
    ...places,
    `  REST     ${publicUrl}/api/tools  (described at /api/openapi.json)`,
    `  Metrics  ${adminUrl}/metrics`,
    `  Key      ${key}  (${DEVELOPER.id}, in group:developers)\n`,
    `${calls.join('\n\n') || nothing}\n`,
  ].join('\n');
}

/** The tool that is safest and quickest to try. */
function showcase(tools: readonly ToolInfo[]): ToolInfo | undefined {
  const cost = ({ effect, slow }: ToolInfo) => Number(effect !== 'read') * 2 + Number(slow !== false);
  return tools.filter(({ builtin }) => !builtin).sort((a, b) => cost(a) - cost(b))[0];
}
