import { ToolError, type Json } from '#core';
import type { Reply } from '#outbound';
import { faultOfStatus, RemoteFault, type Turn } from '#remote';
import { IS_JSON, IS_TEXT } from './body.js';

/** These come from what stands in front of an API. Any other status is the word of one operation, not of them all. */
const OUTAGES = [502, 503, 504];
const LONGEST_ERROR = 64 * 1024;

const UTF8 = new TextDecoder();
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function turnOf({ status, headers, body }: Reply): Turn<never> {
  const contentType = headers['content-type'] ?? 'text/plain';
  const [mediaType = ''] = /^[^;,]*/.exec(contentType) ?? [];
  const isJson = IS_JSON.test(mediaType);
  if (OUTAGES.includes(status)) throw faultOfStatus(status);
  if (status >= 400) {
    // A page of HTML is a framework's, with its stack trace and its paths.
    const isReadable = isJson || mediaType === 'text/plain' || mediaType.endsWith('xml');
    const said = isReadable ? decode(body.subarray(0, LONGEST_ERROR), contentType) : '';
    throw new ToolError(`The API answered with status ${status}. ${said}`.trim());
  }

  if (body.length === 0) return { state: 'done', value: { status } };
  if (isJson) return { state: 'done', value: parse(UTF8.decode(body)) };
  if (IS_TEXT.test(mediaType)) return { state: 'done', value: decode(body, contentType) };
  const [family] = mediaType.split('/');
  const bytes = { mediaType, data: body.toString('base64') };
  const isMedia = family === 'image' || family === 'audio';
  return { state: 'done', parts: [isMedia ? { type: family, ...bytes } : { type: 'file', ...bytes }] };
}

function decode(bytes: Buffer, contentType: string): string {
  const charset = /;\s*charset="?([\w:.-]+)/i.exec(contentType)?.[1];
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    // The call has had its effect, so a name that is no charset's must not lose its answer.
    return UTF8.decode(bytes);
  }
}

/** An integer that a double cannot hold, such as a 64-bit id, becomes a string, since rounding would make it another id. */
function parse(text: string): Json {
  const exact = (token: string) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  try {
    const value = JSON.parse(text) as Json;
    return /\d{16}/.test(text) ? (JSON.parse(text.replace(STRING_OR_NUMBER, exact)) as Json) : value;
  } catch {
    throw new RemoteFault('The answer says that it is JSON, and is not.', true);
  }
}
