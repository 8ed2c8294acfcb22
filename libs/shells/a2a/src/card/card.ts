import type { Site, ToolInfo } from 'tercet/shell';
import type { Options } from '../options.js';
import { exampleCall } from '../writing/wording.js';
import { hasSchemes, securityFields } from './security.js';

/** A skill has no field for a schema, so they are the params of this extension. */
const SCHEMAS_EXTENSION = 'urn:tercet:a2a:skill-schemas:v1';

export type CardVersion = '1.0' | '0.3';

export interface Subject {
  readonly skills: readonly ToolInfo[];
  /** Set for the card of one skill's own URL. */
  readonly sole?: ToolInfo;
}

/** https://a2a-protocol.org/latest/specification/#441-agentcard */
export function cardOf(
  site: Site,
  options: Options,
  { skills, sole }: Subject,
  version: CardVersion,
): object {
  const url = `${site.publicUrl}/a2a${sole ? `/skills/${sole.name}` : ''}`;
  const { security } = site;
  const isExtended = hasSchemes(security);
  const capabilities = { streaming: true, pushNotifications: options.push, extensions: [schemasOf(skills)] };
  const card = {
    name: sole ? `${site.name}: ${sole.title ?? sole.name}` : site.name,
    description: sole?.description ?? site.description,
    version: site.version,
    // The 0.3 card has them too, as a client that speaks 1.0 may not say so when it asks for the card.
    supportedInterfaces: [
      { url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
      ...(sole ? [] : [{ url, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' }]),
      { url, protocolBinding: 'JSONRPC', protocolVersion: '0.3' },
    ],
    ...securityFields(security, version),
    defaultInputModes: ['application/json', 'text/plain'],
    defaultOutputModes: ['application/json', 'text/plain'],
    skills: skills.map(skillOf),
  };
  if (version === '1.0') return { ...card, capabilities: { ...capabilities, extendedAgentCard: isExtended } };
  return {
    protocolVersion: '0.3.0',
    url,
    preferredTransport: 'JSONRPC',
    ...card,
    capabilities,
    supportsAuthenticatedExtendedCard: isExtended,
  };
}

/** The description has the example too, as some callers show their model nothing else. */
function skillOf(tool: ToolInfo): object {
  const { name, title = name, description, effect, slow } = tool;
  const example = exampleCall(tool);
  return {
    id: name,
    name: title,
    description: `${description} To use it, send JSON like this: ${example}`,
    tags: slow ? [effect, 'slow'] : [effect],
    examples: [example],
  };
}

function schemasOf(skills: readonly ToolInfo[]): object {
  const schemas = skills.map(
    ({ name, inputSchema, outputSchema }) => [name, { inputSchema, outputSchema }] as const,
  );
  return {
    uri: SCHEMAS_EXTENSION,
    description:
      'The JSON Schemas of each skill. Send {"skill": <id>, "input": {…}} as a data part or as text.',
    params: { skills: Object.fromEntries(schemas) },
  };
}
