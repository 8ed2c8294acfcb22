import { isObject, type Json, type JsonObject } from '#core';
import type { UpstreamSettings } from '../../settings.js';
import type { OpenApiDocument } from './document.js';
import { styleOf, textOf, type Style } from './styles.js';

const LOCATIONS = ['path', 'query', 'header', 'cookie'] as const;

export interface Parameter extends Style {
  readonly location: (typeof LOCATIONS)[number];
  /** Its name in the tool's input. */
  readonly key: string;
  readonly schema: Json;
  readonly required: boolean;
  readonly description?: Json;
  /** Whether it is declared with `content`, and so is sent as one JSON text. */
  readonly hasContent: boolean;
}

/** Headers that frame a request, carry credentials, or make a server or its proxy treat it as a different request. */
const RESERVED_HEADERS =
  /^(?:accept|accept-encoding|authorization|connection|content-(?:type|length)|cookie|expect|forwarded|host|keep-alive|proxy-.*|te|transfer-encoding|upgrade|x-forwarded-.*|x-(?:original|rewrite)-ur[il]|x-(?:http-)?method(?:-override)?)$/;

/** The parameters that a caller gives. Of two with the same name and location, the later wins. */
export function parametersOf(
  declared: readonly JsonObject[],
  path: string,
  document: OpenApiDocument,
  { headers = {}, query = {} }: UpstreamSettings,
): Parameter[] {
  const inPath = [...path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => name);
  const implied = inPath.map((name): JsonObject => ({ name, in: 'path', schema: { type: 'string' } }));
  const keyOf = ({ in: place, name }: JsonObject) =>
    `${textOf(place)} ${place === 'header' ? textOf(name).toLowerCase() : textOf(name)}`;
  const unique = new Map([...implied, ...declared].map((given) => [keyOf(given), given]));
  const isAllowed = {
    path: (name: string) => inPath.includes(name),
    query: (name: string) => !Object.hasOwn(query, name),
    header: (name: string) =>
      !RESERVED_HEADERS.test(name.toLowerCase()) && !Object.hasOwn(headers, name.toLowerCase()),
    cookie: () => !headers.cookie,
  };

  const keys = new Set(['body']);
  return [...unique.values()].flatMap((given): Parameter | [] => {
    const location = LOCATIONS.find((known) => known === given.in);
    const name = textOf(given.name);
    if (!location || !name || !isAllowed[location](name)) return [];
    const required = location === 'path' || given.required === true;
    if (location === 'header' && !/^[\w!#$%&'*+.^`|~-]+$/.test(name)) {
      if (required) throw new Error(`It requires the header "${name}", which is not a valid name for one.`);
      return [];
    }

    // Model providers take only such names for properties.
    let key = name
      .replace(/[^\w.-]+/g, '_')
      .replace(/^__proto__$/, 'proto')
      .slice(0, 64);
    while (keys.has(key)) key = `${location}_${key}`;
    keys.add(key);

    const [media] = Object.values(isObject(given.content) ? given.content : {});
    return {
      ...styleOf(name, given, location === 'query' || location === 'cookie' ? 'form' : 'simple'),
      location,
      key,
      description: given.description,
      schema: given.schema ?? document.resolved(media).schema ?? {},
      required,
      hasContent: media !== undefined,
    };
  });
}
