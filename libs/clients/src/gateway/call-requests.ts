import { randomUUID } from 'node:crypto';
import { encodeJson } from '#core';
import type { JsonObject, ResourceTraits, ToolInfo } from '#core';
import { PATHS } from './shell-client.js';

/* Calls as literal HTTP requests, for a person to read and paste: the console and `tercet dev` show them. */

type Tool = Pick<ToolInfo, 'name' | 'kind' | 'slow' | 'traits'>;

/** A POST to a gateway, without the credentials. */
export interface CallRequest {
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  /** An id in the body. A second request with the same one would be taken for a repeat, and run nothing. */
  readonly messageId?: string;
}

const JSON_TYPE = { 'content-type': 'application/json' };
/** Systems limit a program's arguments, some to 32,000 characters. */
const MAX_ARGUMENT_LENGTH = 8000;

/** The shortest request that calls a tool, in each protocol. MCP's also reads a resource or gets a prompt. */
export const callRequests = {
  mcp({ name, kind, traits }: Tool, input: JsonObject): CallRequest {
    if (kind === 'tool') return rpc(PATHS.mcp, 'tools/call', { name, arguments: input });
    if (kind === 'prompt') return rpc(PATHS.mcp, 'prompts/get', { name, arguments: asTexts(input) });
    const uri = (traits as ResourceTraits).template.expand(asTexts(input));
    return rpc(PATHS.mcp, 'resources/read', { uri });
  },
  a2a({ name, slow }: Tool, input: JsonObject): CallRequest {
    const messageId = randomUUID();
    const message = { messageId, role: 'ROLE_USER', parts: [{ data: { skill: name, input } }] };
    const configuration = slow ? { returnImmediately: true } : undefined;
    return {
      ...rpc(PATHS.a2a, 'SendMessage', { message, configuration }, { 'a2a-version': '1.0' }),
      messageId,
    };
  },
  anp: ({ name }: Tool, input: JsonObject) => rpc(PATHS.anp, name, input),
  rest: ({ name }: Tool, input: JsonObject): CallRequest => ({
    path: `${PATHS.rest.endpoint}/${name}`,
    headers: JSON_TYPE,
    body: encodeJson(input),
  }),
};

/**
 * The request as a command for a POSIX shell, each run of which is a new call. Unless it is given a key, the command
 * reads one from the environment.
 */
export function curlCommand(publicUrl: string, request: CallRequest, key = '$TERCET_KEY'): string {
  const { path, headers, body, messageId } = request;
  const flags = Object.entries(headers).map(([name, value]) => `-H ${shellQuote(`${name}: ${value}`)}`);
  const curl = `curl ${shellQuote(publicUrl + path)} -H "authorization: Bearer ${key}" ${flags.join(' ')}`;
  const data = (messageId ? body.split(messageId) : [body]).map(shellQuote).join('"$(date +%s)-$$-$RANDOM"');
  // A shell has printf built in, so the limit on arguments does not apply to it.
  return data.length > MAX_ARGUMENT_LENGTH
    ? `printf %s ${data} |\n  ${curl} --data-binary @-`
    : `${curl} \\\n  -d ${data}`;
}

/** A URI and a prompt's arguments hold only text. The gateway parses it again where the field has another type. */
function asTexts(input: JsonObject): Record<string, string> {
  return Object.fromEntries(
    Object.entries(input).map(([name, value]) => [
      name,
      typeof value === 'string' ? value : encodeJson(value),
    ]),
  );
}

function rpc(
  { endpoint }: { endpoint: string },
  method: string,
  params: JsonObject,
  headers = {},
): CallRequest {
  const body = encodeJson({ jsonrpc: '2.0', id: 1, method, params });
  return { path: endpoint, headers: { ...JSON_TYPE, ...headers }, body };
}

function shellQuote(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
