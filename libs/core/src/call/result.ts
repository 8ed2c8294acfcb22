import { Readable, Stream } from 'node:stream';
import { z } from 'zod';
import { TercetError } from '../errors.js';
import { isObservable, lastValueFrom } from 'rxjs';
import { decodeJson, encodeJson, isObject, opaqueKind, type Json } from '../json.js';
import type { JsonNumber } from '../json-number.js';
import { isDecorated, serialize } from '../schema/class/serialize.js';

/** One piece of a result that is not a JSON value. `data` is base64. */
export type Part =
  | { type: 'text'; text: string }
  | { type: 'image' | 'audio'; mediaType: string; data: string }
  | ({ type: 'file'; mediaType: string; name?: string; uri?: string } & ({ data: string } | { text: string }))
  | {
      type: 'link';
      uri: string;
      name?: string;
      mediaType?: string;
      description?: string;
      /** In bytes. */
      size?: number;
      /** Set if it leads to a file that Tercet keeps. `uri` then lasts 15 minutes, and is made anew at each read. */
      fileId?: string;
    };

/** A file that a handler has returned, and that is still to be stored. */
export interface FileStream {
  readonly body: Readable;
  readonly mediaType: string;
  readonly name?: string;
}

/** A symbol, so that middleware may copy the part, and nothing that walks a result looks into the stream. */
const STREAM = Symbol.for('tercet.stream');
/** A larger file is not even encoded, to see whether it fits in a result. */
const MAX_INLINE_FILE_BYTES = 64 * 2 ** 20;

export function streamOf(part: Part): FileStream | undefined {
  return (part as { [STREAM]?: FileStream })[STREAM];
}

export function isStoredFile(part: Part): part is Part & { type: 'link'; fileId: string } {
  return part.type === 'link' && part.fileId !== undefined;
}

/** Whether a part is, or is to be, a link to a file that Tercet keeps. */
export function needsFile(part: Part): boolean {
  return isStoredFile(part) || streamOf(part) !== undefined;
}

function streamedPart(source: AsyncIterable<unknown> | unknown[], about: Omit<FileStream, 'body'>): Part {
  const { name, mediaType } = about;
  // An error that comes before the stream is read would end the process. Whoever reads it gets the error then.
  if (source instanceof Stream) source.on('error', () => undefined);
  const body = source instanceof Readable ? source : Readable.from(source, { highWaterMark: 1 });
  return Object.assign(
    { type: 'link' as const, uri: '', name, mediaType },
    { [STREAM]: { body, name, mediaType } },
  );
}

/** What an MCP client needs of a mounted tool's result besides its value and parts. Other protocols ignore it. */
export interface McpExtras {
  /** The members of the upstream's result that a value and parts cannot hold, such as `_meta`, as JSON. */
  readonly members?: string;
  /** The value does not fit the output schema, so a client would reject it as structured content. */
  readonly missesOutput?: boolean;
}

const base64 = (bytes: Uint8Array) =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64');

/**
 * What a handler returns, or emits, when a string or a JSON value is not enough. An array of them is joined.
 *
 * @example
 * return [Content.text('Sales rose.'), Content.file(csv, { name: 'sales.csv', mediaType: 'text/csv' })];
 */
export class Content {
  /** @param value A JSON value to go with the parts, for callers that read structured results. */
  constructor(
    readonly parts: readonly Part[],
    readonly value?: unknown,
    /** Set only by mounted tools. */
    readonly mcp?: McpExtras,
  ) {}

  /** Text, to go beside other parts. */
  static text(text: string): Content {
    return new Content([{ type: 'text', text }]);
  }

  /** An image, such as `image/png`, which a model can look at. */
  static image(bytes: Uint8Array, mediaType: string): Content {
    return new Content([{ type: 'image', mediaType, data: base64(bytes) }]);
  }

  /** A sound, such as `audio/wav`. */
  static audio(bytes: Uint8Array, mediaType: string): Content {
    return new Content([{ type: 'audio', mediaType, data: base64(bytes) }]);
  }

  /**
   * A file of any size. Bytes and text are sent whole while the result fits in `limits.result`. Past that, and for
   * any stream, the file is stored in `files`, and the caller gets a link to it.
   *
   * @example
   * return Content.file(createReadStream(path), { name: 'orders.csv', mediaType: 'text/csv' });
   */
  static file(
    body: Uint8Array | string | AsyncIterable<Uint8Array | string>,
    about: { mediaType: string; name?: string; uri?: string },
  ): Content {
    if (typeof body !== 'string' && !ArrayBuffer.isView(body))
      return new Content([streamedPart(body, about)]);
    if (body.length > MAX_INLINE_FILE_BYTES) return new Content([streamedPart([body], about)]);
    const contents = typeof body === 'string' ? { text: body } : { data: base64(body) };
    return new Content([{ type: 'file', ...about, ...contents }]);
  }

  /** Something that the caller fetches itself, if it wants it. */
  static link(uri: string, about: { name?: string; mediaType?: string; description?: string } = {}): Content {
    return new Content([{ type: 'link', uri, ...about }]);
  }
}

const NO_PARTS: readonly Part[] = [];

/**
 * What a tool returned: a JSON value, parts, both or neither.
 * The value is encoded once, here, so that a shell can splice it into its reply.
 */
export class ToolResult {
  /** Not a property, or it would be stored with the result. */
  readonly #partsRepeatValue: boolean;

  /** @param partsRepeatValue The parts only show the value in another way, so a reader of JSON needs none of them. */
  constructor(
    readonly json: string | undefined,
    readonly parts: readonly Part[] = NO_PARTS,
    readonly mcp?: McpExtras,
    partsRepeatValue = false,
  ) {
    this.#partsRepeatValue = partsRepeatValue;
  }

  /** @throws TypeError naming a part of the value that JSON would lose. */
  static from(returned: unknown): ToolResult {
    const result = ToolResult.withStreams(returned);
    if (!result.parts.some(streamOf)) return result;
    for (const part of result.parts) streamOf(part)?.body.destroy();
    throw new TypeError(
      'A file from a stream can only be what a tool returns, not a step, output or prompt.',
    );
  }

  /** Like `from`, for whoever will store the streams among its parts. */
  static withStreams(returned: unknown): ToolResult {
    if (returned instanceof ToolResult) return returned;
    if (returned instanceof Content)
      return new ToolResult(encodeWhole(returned.value), returned.parts, returned.mcp);
    if (!Array.isArray(returned) || !returned.some((item) => item instanceof Content)) {
      return new ToolResult(encodeWhole(returned));
    }
    const parts = returned.flatMap((item: unknown) => ToolResult.withStreams(item).partsOrText);
    return new ToolResult(undefined, parts);
  }

  /** @throws TercetError `too_large` */
  checkSize(maxBytes: number): this {
    if (this.#fits(maxBytes)) return this;
    throw new TercetError('too_large', `The result is past the limit of ${maxBytes} bytes (limits.result).`);
  }

  /** The parts, with each file as a stream if the result is too large to be sent whole. */
  partsWithin(maxBytes: number): readonly Part[] {
    if (!this.parts.some(({ type }) => type === 'file') || this.#fits(maxBytes)) return this.parts;
    return this.parts.map((part) =>
      part.type === 'file'
        ? streamedPart(['text' in part ? part.text : Buffer.from(part.data, 'base64')], part)
        : part,
    );
  }

  #fits(maxBytes: number): boolean {
    const encoded = this.parts.length > 0 ? this.plainJson : (this.json ?? '');
    // A character is at most three bytes, so most results need no counting.
    return encoded.length * 3 <= maxBytes || Buffer.byteLength(encoded) <= maxBytes;
  }

  get value(): Json | undefined {
    return this.json === undefined ? undefined : decodeJson(this.json);
  }

  /** The value for a reader of text: a string as it is, anything else as JSON. */
  get text(): string | undefined {
    return this.json?.startsWith('"') ? (JSON.parse(this.json) as string) : this.json;
  }

  /** The parts or, where there are none, the value as one text part. */
  get partsOrText(): readonly Part[] {
    if (this.parts.length > 0) return this.parts;
    const { text } = this;
    return text === undefined ? NO_PARTS : [{ type: 'text', text }];
  }

  /** The result as one JSON value, for protocols without parts: the value, or `{ content, value? }`. */
  get plainJson(): string {
    if (this.parts.length === 0 || this.#partsRepeatValue) return this.json ?? 'null';
    return `{"content":${JSON.stringify(this.parts)}${this.json === undefined ? '' : `,"value":${this.json}`}}`;
  }
}

/** The type of a value once it has been through JSON: a `Date` is a string, and an instance has only its data. */
export type AsJson<T> = unknown extends T
  ? T
  : // eslint-disable-next-line @typescript-eslint/no-invalid-void-type
    T extends Json | Content | undefined | void
    ? T
    : T extends bigint
      ? number | JsonNumber
      : T extends { toJSON(): infer Encoded }
        ? AsJson<Encoded>
        : T extends Behaviour | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | PromiseLike<unknown>
          ? never
          : T extends readonly unknown[]
            ? { [Index in keyof T]: AsJson<T[Index]> }
            : { [Key in keyof T as DataKey<Key, T[Key]>]: AsJson<T[Key]> };

type Behaviour = symbol | ((...args: never[]) => unknown);
type DataKey<Key, Value> = Key extends symbol
  ? never
  : unknown extends Value
    ? Key
    : Value extends Behaviour
      ? never
      : Key;

/** Deeper than this there may be a cycle, which `serialize` reports and `findLoss` would follow for ever. */
const MAX_UNCHECKED_DEPTH = 64;
/** `findLoss` also says when a value needs `serialize`, so that plain data is walked only once. */
const UNSERIALIZED = 'unserialized instance';

function encodeWhole(value: unknown): string | undefined {
  let loss = findLoss(value, MAX_UNCHECKED_DEPTH);
  if (loss?.kind === UNSERIALIZED) {
    value = serialize(value);
    loss = findLoss(value, Infinity);
  }
  if (!loss) return encodeJson(value);
  const place = z.core.toDotPath(['result', ...loss.keys]);
  throw new TypeError(
    `JSON cannot hold the ${loss.kind} at ${place}. ${FIXES[loss.kind] ?? 'Give plain data instead.'}`,
  );
}

const FIXES: Record<string, string | undefined> = {
  Map: 'Convert it with Object.fromEntries().',
  Set: 'Convert it to an array.',
  Promise: 'Await it.',
  Error: 'Throw it, or give its message.',
  stream: 'Read it first, or return it from the tool with Content.file().',
};

interface Loss {
  readonly kind: string;
  readonly keys: (string | number)[];
}

/** The first part of a value that `JSON.stringify` would silently turn into `null`, `{}` or its internals. */
function findLoss(given: unknown, depthLeft: number): Loss | undefined {
  let value = given;
  if (typeof given === 'object' && given !== null) {
    if (depthLeft === 0 || needsSerializing(given)) return lost(UNSERIALIZED);
    value = afterToJson(given);
    if (value !== given && isObject(value) && needsSerializing(value)) return lost(UNSERIALIZED);
  }
  if (typeof value !== 'object') {
    if (typeof value === 'number') return Number.isFinite(value) ? undefined : lost(String(value));
    return typeof value === 'function' || typeof value === 'symbol' ? lost(typeof value) : undefined;
  }
  if (value === null) return given instanceof Date ? lost('invalid Date') : undefined;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      const loss = findLoss(value[index], depthLeft - 1);
      if (loss) return inside(index, loss);
    }
    return undefined;
  }
  const object = value as Record<string, unknown>;
  const isPlain = object.constructor === Object;
  const kind = isPlain ? undefined : opaqueKind(object);
  if (kind) return lost(kind);
  for (const key in object) {
    if (!isPlain && !Object.hasOwn(object, key)) continue;
    const field = object[key];
    // A method is no part of an object's data.
    if (typeof field === 'string' || typeof field === 'function') continue;
    const loss = findLoss(field, depthLeft - 1);
    if (loss) return inside(key, loss);
  }
  return undefined;
}

function needsSerializing(value: object): boolean {
  const isBuiltIn = value.constructor === Object || Array.isArray(value) || value instanceof Date;
  return !isBuiltIn && isDecorated(value);
}

function afterToJson(value: { toJSON?: unknown }): unknown {
  // Formatting a date a second time would cost far more than all the rest.
  if (value instanceof Date && !Number.isNaN(value.getTime())) return '';
  return typeof value.toJSON === 'function' ? (value as { toJSON(key: string): unknown }).toJSON('') : value;
}

const lost = (kind: string): Loss => ({ kind, keys: [] });
const inside = (key: string | number, { kind, keys }: Loss): Loss => ({ kind, keys: [key, ...keys] });

/** A result as code is given it: its value, or `Content` if it has parts. */
export function unpack({ parts, value }: ToolResult): Json | Content | undefined {
  return parts.length > 0 ? new Content(parts, value) : value;
}

/** A method may return an Observable, as a controller's may. Its result is then the last value. */
export function lastValueOf(returned: unknown): unknown {
  if (isThenable(returned)) return Promise.resolve(returned).then(lastValueOf);
  return isObservable(returned) ? lastValueFrom(returned, { defaultValue: undefined }) : returned;
}

export function isThenable(value: unknown): boolean {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === 'function';
}
