import { z } from 'zod';
import { quote, type Part, type ToolResult } from 'tercet/shell';
import { retryParams } from '../calls/conversation.js';
import { read } from '../calls/reading.js';
import { resourceAt, resourcesIn, type ResourceInfo } from '../catalog/resources.js';
import { method, type Methods } from '../method.js';
import { CODES, McpError } from '../protocol.js';
import { contentsOf } from '../results/content.js';
import { listing } from '../results/listing.js';
import { cacheHint, type Service } from '../service.js';
import { cancelable } from '../sessions/cancellation.js';
import type { Turn } from '../turn.js';

export function unknownResource(uri: string, { modern }: Turn): McpError {
  const code = modern ? CODES.invalidParams : CODES.legacyUnknownResource;
  return new McpError(code, `There is no resource ${quote(uri)}.`, { uri });
}

const describeAs =
  (member: string) =>
  ({ name, title, description, traits }: ResourceInfo) => ({
    [member]: traits.template.text,
    name,
    title,
    description,
    mimeType: traits.mediaType,
  });

export function resourceMethods(service: Service): Methods {
  const readResource = method({
    params: z.object({ uri: z.string(), ...retryParams }),
    async answer({ uri, ...retry }, turn) {
      const found = resourceAt(turn.gateway.view, uri);
      if (!found) throw unknownResource(uri, turn);
      const { name, traits } = found.entry;
      const present = (result: ToolResult) => {
        if (result.parts.length === 0 && (result.json ?? 'null') === 'null') throw unknownResource(uri, turn);
        const isJson = result.parts.length === 0 && !result.json?.startsWith('"');
        const textType = traits.mediaType ?? (isJson ? 'application/json' : 'text/plain');
        const contents = result.partsOrText.map((part) => contentsAt(uri, part, textType));
        return { contents, ...(turn.modern && cacheHint(traits.cacheFor)) };
      };
      return read(service, turn, { ...retry, kind: 'resource', name, arguments: found.variables, present });
    },
  });

  return {
    'resources/list': listing(service, {
      member: 'resources',
      entries: (view) => resourcesIn(view).fixed,
      describe: describeAs('uri'),
    }),
    'resources/templates/list': listing(service, {
      member: 'resourceTemplates',
      entries: (view) => resourcesIn(view).templates,
      describe: describeAs('uriTemplate'),
    }),
    'resources/read': cancelable(service, readResource),
  };
}

function contentsAt(uri: string, part: Part, textType: string): object {
  if (part.type === 'text') return { uri, mimeType: textType, text: part.text };
  if (part.type === 'link') return { uri, mimeType: 'text/uri-list', text: part.uri };
  return contentsOf({ uri, ...part, type: 'file' });
}
