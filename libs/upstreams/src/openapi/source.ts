import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, ToolError, type Effect } from '#core';
import { Cutoff, OutboundError } from '#outbound';
import { cancelWith } from '#remote';
import type { Link, Offer, Source } from '../source.js';
import { Document } from './document.js';
import { operationOf, routesOf, type Route } from './operations.js';
import { requestOf, rivalsOf } from './request.js';
import { turnOf } from './response.js';
import { Schemas } from './schemas.js';
import { textOf } from './styles.js';

/** https://www.rfc-editor.org/rfc/rfc9110#section-9.2 */
const EFFECTS: Record<string, Effect | undefined> = {
  GET: 'read',
  HEAD: 'read',
  OPTIONS: 'read',
  PUT: 'idempotent',
  DELETE: 'idempotent',
};

export const openApi =
  (place: string, folder: string) =>
  (link: Link): Source => ({
    isFixed: true,
    async list() {
      const location = /^https?:/i.test(place) ? new URL(place) : pathToFileURL(resolve(folder, place));
      const document = await Document.read(location, link.credentials);
      const schemas = new Schemas(document);
      const routes = routesOf(document);
      const paths = routes.flatMap((route) =>
        'path' in route ? { method: route.method, path: route.path } : [],
      );
      return routes.map((route) => {
        if ('reason' in route) return route;
        try {
          return offerOf(route, document, schemas, paths, link);
        } catch (error) {
          return { tool: route.name, reason: messageOf(error) };
        }
      });
    },
  });

function offerOf(
  route: Route,
  document: Document,
  schemas: Schemas,
  paths: readonly Pick<Route, 'method' | 'path'>[],
  { settings, credentials, maxBytes }: Link,
): Offer {
  const operation = operationOf(route, document, settings);
  const { method, path, parameters, body } = operation;
  const { summary, description, deprecated } = route.operation;
  const said = new Set([
    deprecated === true ? 'Deprecated.' : '',
    textOf(summary).trim(),
    textOf(description).trim(),
  ]);
  let rivals: RegExp[] | undefined;
  return {
    kind: 'tool',
    name: route.name,
    description: [...said].filter(Boolean).join('\n\n') || `${method} ${path}`,
    effect: EFFECTS[method] ?? 'write',
    input: schemas.input([...parameters, ...(body ? [{ ...body, key: 'body' }] : [])]),
    async send(input, ctx, { timeout }) {
      rivals ??= rivalsOf(
        path,
        paths.filter((other) => other.method === method).map((other) => other.path),
      );
      const [url, { headers, body }] = await requestOf(operation, input, rivals);
      const signal = new Cutoff();
      const unwatch = cancelWith(ctx, (reason) => signal.cut(reason));
      try {
        return turnOf(await credentials.request(url, { method, headers, body, signal, timeout, maxBytes }));
      } catch (error) {
        // One operation that redirects says nothing of the others, so it must not open the circuit breaker.
        throw error instanceof OutboundError && error.reason === 'redirect'
          ? new ToolError(error.message)
          : error;
      } finally {
        unwatch();
      }
    },
  };
}
