import type { ReadResourceResult } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { quote, TercetError, type Part, type ToolResult } from 'tercet/shell';
import { retryParams, type RetryParams } from '../calls/pending-call.js';
import { callResourceOrPrompt } from '../calls/resource-or-prompt.js';
import { findResource, resourcesIn, type ResourceInfo } from '../catalog/resources.js';
import { defineMethod, type Methods, type Result } from '../method.js';
import { ERROR_CODES, McpError } from '../protocol.js';
import type { RequestContext } from '../request-context.js';
import { toFileContents, withExtras, withMembers, type ResourceContents } from '../results/content.js';
import { cacheHint } from '../server.js';
import type { McpSettings } from '../settings.js';
import { listMethod } from './list.js';

export function resourceMethods(settings: McpSettings): Methods {
  return {
    'resources/list': listMethod(settings, {
      member: 'resources',
      entries: (view) => resourcesIn(view).fixed,
      describe: (resource) => describeResource(resource, 'uri'),
    }),

    'resources/templates/list': listMethod(settings, {
      member: 'resourceTemplates',
      entries: (view) => resourcesIn(view).templates,
      describe: (resource) => describeResource(resource, 'uriTemplate'),
    }),

    'resources/read': defineMethod({
      params: z.object({ uri: z.string(), ...retryParams }),
      handle: ({ uri, ...retry }, context) => context.cancelable(readResource(uri, retry, context)),
    }),
  };
}

export function unknownResource(uri: string, { modern }: RequestContext): McpError {
  const code = modern ? ERROR_CODES.invalidParams : ERROR_CODES.legacyUnknownResource;
  return new McpError(code, `There is no resource ${quote(uri)}.`, { uri });
}

function describeResource(
  { name, title, description, traits, mounted }: ResourceInfo,
  uriMember: 'uri' | 'uriTemplate',
) {
  const own = { [uriMember]: traits.template.text, name, title, description, mimeType: traits.mediaType };
  return withMembers(own, mounted?.members);
}

async function readResource(uri: string, retry: RetryParams, context: RequestContext): Promise<Result> {
  const found = findResource(context.gateway.view, uri);
  if (!found) throw unknownResource(uri, context);
  const { entry, variables } = found;
  const { name, traits } = entry;
  // Upstreams choose their own URIs, and the request does not say which of them is meant.
  const conflict = resourcesIn(context.gateway.view).conflicts.get(traits.template.text);
  if (conflict)
    throw new TercetError('invalid_request', `${conflict} Ask the operator to expose only one to you.`);

  function toResult(result: ToolResult): ReadResourceResult {
    if (result.parts.length === 0 && (result.json ?? 'null') === 'null') throw unknownResource(uri, context);
    const isJson = result.parts.length === 0 && !result.json?.startsWith('"');
    const textType = traits.mediaType ?? (isJson ? 'application/json' : 'text/plain');
    const contents = result.partsOrText.map((part) => toContents(uri, part, textType));
    return withExtras({ contents, ...(context.modern && cacheHint(traits.cacheFor)) }, result);
  }
  // Its variables do not say how a URI was spelled, and an upstream may not decode them.
  const message = entry.mounted && { uri };
  return callResourceOrPrompt(context, {
    ...retry,
    kind: 'resource',
    name,
    arguments: variables,
    message,
    toResult,
  });
}

function toContents(uri: string, part: Part, textType: string): ResourceContents {
  if (part.type === 'text') return { uri, mimeType: textType, text: part.text };
  if (part.type === 'link') return { uri, mimeType: 'text/uri-list', text: part.uri };
  return toFileContents({ uri, ...part, type: 'file' });
}
