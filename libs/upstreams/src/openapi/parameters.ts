import { isObject, type Json, type JsonObject } from '#core';
import type { UpstreamSettings } from '../settings.js';
import type { Document } from './document.js';
import { textOf, type Style } from './styles.js';

const PLACES = ['path', 'query', 'header', 'cookie'] as const;

export interface Parameter extends Style {
  readonly place: (typeof PLACES)[number];
  /** Its name in the tool's input. */
  readonly key: string;
  readonly schema: Json;
  readonly required: boolean;
  readonly description?: Json;
  /** Whether it is declared with `content`, and so is written whole. */
  readonly isWhole: boolean;
}

/** Headers that frame a request, carry credentials, or tell a server or its proxy to take it for another. */
const NOT_FOR_CALLERS =
  /^(?:accept|accept-encoding|authorization|connection|content-(?:type|length)|cookie|expect|forwarded|host|keep-alive|proxy-.*|te|transfer-encoding|upgrade|x-forwarded-.*|x-(?:original|rewrite)-ur[il]|x-(?:http-)?method(?:-override)?)$/;

/** The parameters that a caller gives. Of two with one name and place, the later stands. */
export function parametersOf(
  declared: readonly JsonObject[],
  path: string,
  document: Document,
  { headers = {}, query = {} }: UpstreamSettings,
): Parameter[] {
  const inPath = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => name);
  const implied = inPath.map((name): JsonObject => ({ name, in: 'path', schema: { type: 'string' } }));
  const unique = new Map(
    [...implied, ...declared].map((given) => [`${textOf(given.in)} ${textOf(given.name)}`, given]),
  );
  const isOpen = {
    path: (name: string) => inPath.includes(name),
    query: (name: string) => !Object.hasOwn(query, name),
    header: (name: string) =>
      !NOT_FOR_CALLERS.test(name.toLowerCase()) && !Object.hasOwn(headers, name.toLowerCase()),
    cookie: () => !headers.cookie,
  };

  const keys = new Set(['body']);
  return [...unique.values()].flatMap((given): Parameter | [] => {
    const place = PLACES.find((known) => known === given.in);
    const name = textOf(given.name);
    if (!place || !name || !isOpen[place](name)) return [];
    if (place === 'header' && !/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      throw new Error(`"${name}" cannot be a header's name.`);

    // Model providers take only such names for properties.
    let key = name.replace(/[^\w.-]+/g, '_').replace(/^__proto__$/, 'proto');
    while (keys.has(key)) key = `${place}_${key}`;
    keys.add(key);

    const [media] = Object.values(isObject(given.content) ? given.content : {});
    const style = textOf(given.style) || (place === 'query' || place === 'cookie' ? 'form' : 'simple');
    return {
      ...{ place, name, key, style, description: given.description },
      explode: (given.explode ?? style === 'form') === true,
      schema: given.schema ?? document.resolved(media).schema ?? {},
      required: place === 'path' || given.required === true,
      isWhole: media !== undefined,
    };
  });
}
