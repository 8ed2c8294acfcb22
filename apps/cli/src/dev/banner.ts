import { exampleInput, type ToolInfo } from '#core';
import { curlOf, WIRE_CALLS, type Runtime } from '#host';
import { DEVELOPER } from './developer.js';

const SHELLS = [
  { shell: 'mcp', path: '/mcp', discovery: '' },
  { shell: 'a2a', path: '/a2a', discovery: '/.well-known/agent-card.json' },
  { shell: 'anp', path: '/anp/rpc', discovery: '/anp/ad.json' },
] as const;

/** What `tercet dev` prints once it is up: where things are, the key, and a call to paste for each protocol. */
export function banner({ core, adminUrl = '' }: Runtime, key: string): string {
  const { publicUrl } = core;
  const places = SHELLS.map(({ shell, path, discovery }) => {
    return `  ${shell.toUpperCase()}      ${publicUrl}${path}${discovery ? `  (described at ${discovery})` : ''}`;
  });
  const calls = SHELLS.flatMap(({ shell }) => {
    const tool = showcase(core.catalog.visibleTo(DEVELOPER, shell).tools);
    if (!tool) return [];
    const call = WIRE_CALLS[shell](tool, exampleInput(tool));
    return `# ${tool.name} over ${shell.toUpperCase()}\n${curlOf(publicUrl, call, key)}`;
  });
  const nothing = 'The developer key may use no tool yet. Add group:developers to a rule under "expose".';
  return [
    `\nTercet is serving ${core.configuration.settings.name}.\n`,
    ...places,
    `  REST     ${publicUrl}/api/tools  (described at /api/openapi.json)`,
    `  Console  ${adminUrl}/`,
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
