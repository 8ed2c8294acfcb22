import { randomUUID } from 'node:crypto';
import querystring from 'node:querystring';
import { encodeJson, invalidInput, isObject, listOf, type Json, type JsonObject } from '#core';
import type { OpenApiDocument } from './document.js';
import { essenceOf, isJson, isText } from './media-types.js';
import { isBytes } from './schemas.js';
import { pairs, styleOf, textOf } from './styles.js';

export interface Encoded {
  readonly type: string;
  readonly body: string | Uint8Array;
}

export interface Body {
  readonly schema: Json;
  readonly required: boolean;
  readonly description?: Json;
  /** In a merge patch, any field may be absent or `null`, whatever the schema says: https://www.rfc-editor.org/rfc/rfc7396 */
  readonly isMergePatch?: boolean;
  /** @throws TercetError `invalid_input` if the media type cannot hold the value. */
  encode(value: Json): Encoded;
}

type Resolve = (schema: JsonObject) => JsonObject;

const is = (essence: string) => (type: string) => essenceOf(type) === essence;
const isJsonPatch = is('application/json-patch+json');
const isForm = is('application/x-www-form-urlencoded');
const isMultipart = is('multipart/form-data');
/** ASP.NET and Kubernetes name JSON Patch first, for bodies whose schema is not that of one. */
const PREFERRED = [
  is('application/json'),
  (type: string) => isJson(type) && !isJsonPatch(type),
  isJson,
  isForm,
  isMultipart,
  isText,
  () => true,
];

/** Many APIs judge an upload by its name or its type. A data URL can give both: https://www.rfc-editor.org/rfc/rfc2397 */
const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)?(?:;name=([^;,]+))?;base64,/;
const NAMED_FILE_HINT = 'To give a file a type and a name, write data:image/png;name=a.png;base64,<content>.';

/** How to send an operation's body, in the best of the media types that it takes. */
export function bodyOf(
  { content, required, description }: JsonObject,
  document: OpenApiDocument,
  resolve: Resolve,
): Body | undefined {
  const mediaTypes = isObject(content) ? content : {};
  const [type] = PREFERRED.flatMap((test) => Object.keys(mediaTypes).filter(test));
  if (type === undefined) return undefined;
  const { schema = {}, encoding } = document.resolved(mediaTypes[type]);
  const body = { schema, required: required === true, description };
  const encodingOf = (name: string) => document.resolved(isObject(encoding) ? encoding[name] : undefined);

  if (isJson(type) || (/^(?:\*|application)\/\*/.test(type) && !partsOf([schema], resolve).some(isBytes))) {
    const sent = type.includes('*') ? 'application/json' : type;
    const isMergePatch = essenceOf(type).endsWith('merge-patch+json');
    // Kubernetes takes both kinds of patch under one schema, and a list can only be a JSON Patch.
    const listType = (isMergePatch ? Object.keys(mediaTypes).find(isJsonPatch) : undefined) ?? sent;
    const encode = (value: Json) => ({
      type: Array.isArray(value) ? listType : sent,
      body: encodeJson(value),
    });
    return { ...body, isMergePatch, encode };
  }

  if (isForm(type)) {
    const written = ([name, value]: [string, Json]) => {
      const given = encodingOf(name);
      const isPlain = isObject(value) && !('style' in given || 'explode' in given);
      return pairs(styleOf(name, given, 'form'), isPlain ? textOf(value) : value);
    };
    return {
      ...body,
      encode: (value) => ({
        type,
        body: typeof value === 'string' ? value : fieldsOf(value).flatMap(written).join('&'),
      }),
    };
  }

  if (isMultipart(type)) {
    const isFile = (name: string) => {
      const declared = partsOf([schema], resolve).map(
        ({ properties, additionalProperties }) =>
          (isObject(properties) ? properties[name] : undefined) ?? additionalProperties,
      );
      return partsOf(declared, resolve, true).some(isBytes);
    };
    const names = partsOf([schema], resolve).flatMap(({ properties }) =>
      Object.keys(isObject(properties) ? properties : {}),
    );
    return {
      ...body,
      description: names.some(isFile) ? `${textOf(description)} ${NAMED_FILE_HINT}`.trim() : description,
      encode: (value) => multipart(fieldsOf(value), isFile, encodingOf),
    };
  }

  // Nothing here writes XML from an object, so the caller gives the text.
  const asText = isText(type);
  const sent = type.includes('*') ? (asText ? 'text/plain' : 'application/octet-stream') : type;
  return {
    ...body,
    description: [description, `The content, as ${type}${asText ? '' : ' in base64'}.`]
      .filter(Boolean)
      .map(textOf)
      .join(' '),
    schema: { type: 'string', ...(!asText && { format: 'binary' }) },
    encode: (value) => ({ type: sent, body: asText ? textOf(value) : bytesOf(value, 'body') }),
  };
}

/** These schemas, with their parts and branches at any depth. */
function partsOf(schemas: readonly (Json | undefined)[], resolve: Resolve, withItems = false): JsonObject[] {
  const parts = new Set(schemas.filter(isObject));
  for (const part of parts) {
    const inner = [resolve(part), part.allOf, part.anyOf, part.oneOf, withItems && part.items];
    for (const next of inner.flatMap(listOf).filter(isObject)) parts.add(next);
  }
  return [...parts];
}

function fieldsOf(value: Json): [string, Json][] {
  if (isObject(value)) return Object.entries(value) as [string, Json][];
  const message = 'is sent as a form, whose parts need names, so it must be an object';
  throw invalidInput('input', [{ path: 'body', message }]);
}

/** Node skips what is not base64, and would send other bytes than the caller meant. */
function bytesOf(value: Json, path: string): Buffer {
  if (typeof value === 'string' && /^[\w+/\r\n-]*=?=?\s*$/.test(value)) return Buffer.from(value, 'base64');
  throw invalidInput('input', [{ path, message: 'is a file, so it must be in base64' }]);
}

function quoted(text: string): string {
  return `"${text.replace(/["\p{Cc}]/gu, encodeURIComponent)}"`;
}

/**
 * https://www.rfc-editor.org/rfc/rfc7578
 * `FormData` would change the line ends of a text, and cannot give a part a type without making it a file.
 */
function multipart(
  fields: [string, Json][],
  isFile: (name: string) => boolean,
  encodingOf: (name: string) => JsonObject,
): Encoded {
  const boundary = randomUUID();
  const chunks = fields.flatMap(([name, value]) => {
    const declared = /^[\w.+-]+\/[\w.+-]+(?=$|[;, ])/.exec(textOf(encodingOf(name).contentType))?.[0];
    const asFile = isFile(name);
    const items = declared && isJson(declared) && !asFile ? [value] : listOf(value);
    return items.flatMap((item) => {
      if (item === null) return [];
      const isData = asFile && typeof item === 'string';
      const [prefix = '', ownType, ownName] = (isData ? DATA_URL.exec(item) : null) ?? [];
      // A server may write the file wherever its name says.
      const filename = ownName ? querystring.unescape(ownName).replace(/[/\\]/g, '_') : name;
      const type =
        ownType ?? declared ?? (isData ? 'application/octet-stream' : isObject(item) && 'application/json');
      const head = [
        `--${boundary}`,
        `Content-Disposition: form-data; name=${quoted(name)}${isData ? `; filename=${quoted(filename)}` : ''}`,
        ...(type ? [`Content-Type: ${type}`] : []),
      ];
      return [
        `${head.join('\r\n')}\r\n\r\n`,
        isData ? bytesOf(item.slice(prefix.length), `body.${name}`) : textOf(item),
        '\r\n',
      ];
    });
  });
  const all = [...chunks, `--${boundary}--\r\n`];
  return {
    type: `multipart/form-data; boundary=${boundary}`,
    body: Buffer.concat(all.map((chunk) => (typeof chunk === 'string' ? Buffer.from(chunk) : chunk))),
  };
}
