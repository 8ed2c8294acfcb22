import { invalidInput, type Json, type JsonObject } from '#core';
import type { RequestOptions } from '#outbound';
import type { Operation } from './operations.js';
import type { Parameter } from './parameters.js';
import { inline, pairs, textOf } from './styles.js';

const VARIABLE = /\{([^{}]+)\}/g;
const HEADERS = { accept: 'application/json, */*;q=0.8', 'user-agent': 'tercet' };

/**
 * The request for a checked input.
 * @param rivals The paths that a server would choose over this operation's, as `/users/me` over `/users/{id}`.
 * @throws TercetError `invalid_input` if a value would make it a request for something else.
 */
export async function requestOf(
  operation: Operation,
  input: JsonObject,
  rivals: readonly RegExp[],
): Promise<[URL, RequestOptions]> {
  const { method, base, parameters, body } = operation;
  const given = (place: Parameter['place']) =>
    parameters.flatMap((parameter) => {
      const value = Object.hasOwn(input, parameter.key) ? input[parameter.key] : undefined;
      if (parameter.place !== place || value === undefined || (value === null && place !== 'path')) return [];
      return { parameter, value: parameter.isWhole ? textOf(value) : value };
    });

  const [template = '', ...fixed] = operation.path.split('?');
  const values = given('path');
  const path = pathOf(template, values);
  if (rivals.some((rival) => rival.test(path)))
    throw refusal(
      values.map(({ parameter }) => parameter.key).join(', '),
      'would make this the path of another operation',
    );
  const query = [
    ...fixed.map((text) => filled(text, values)),
    ...given('query').flatMap(({ parameter, value }) => pairs(parameter, value)),
  ].join('&');

  const headers: Record<string, string> = { ...HEADERS };
  for (const { parameter, value } of given('header')) {
    const text = inline(parameter, value, String);
    if (!/^[\t -~]*$/.test(text))
      throw refusal(parameter.key, 'goes in a header, so it must be one line of ASCII');
    headers[parameter.name.toLowerCase()] = text;
  }
  const cookies = given('cookie').flatMap(({ parameter, value }) => pairs(parameter, value));
  if (cookies.length > 0) headers.cookie = cookies.join('; ');

  const encoded = body && input.body !== undefined ? await body.encode(input.body) : undefined;
  if (encoded) headers['content-type'] = encoded.type;
  return [new URL(`${base}${path}${query && `?${query}`}`), { method, headers, body: encoded?.body }];
}

/** The paths that are more particular than this one, and could match the same request. */
export function rivalsOf(path: string, others: readonly string[]): RegExp[] {
  const segmentsOf = (template: string) => template.replace(/[?#].*/s, '').split('/');
  const literals = (segments: string[]) => segments.filter((segment) => !segment.includes('{')).length;
  const own = segmentsOf(path);
  return others
    .map(segmentsOf)
    .filter((other) => other.length === own.length && literals(other) > literals(own))
    .filter((other) =>
      other.every((segment, at) => segment === own[at] || `${segment}${own[at] ?? ''}`.includes('{')),
    )
    .map((other) =>
      other.map((segment) => (segment.includes('{') ? '[^/]+' : segment.replace(/\W/g, '\\$&'))),
    )
    .map((other) => new RegExp(`^${other.join('/')}$`, 'i'));
}

type Values = readonly { parameter: Parameter; value: Json }[];

function pathOf(template: string, values: Values): string {
  const segments = template.split('/').map((segment) => {
    const text = filled(segment, values);
    // Some servers decode an escaped slash before they resolve dots.
    const steps = text.split(/%2F|%5C/);
    if (!segment.includes('{') || !(steps[0] === '' || steps.includes('.') || steps.includes('..')))
      return text;
    const key = values.find(({ parameter }) => segment.includes(`{${parameter.name}}`))?.parameter.key;
    throw refusal(
      key ?? '',
      'goes in the path, so it may not be empty, start with "/", or have "." or ".." as a step',
    );
  });
  return segments.join('/');
}

function filled(template: string, values: Values): string {
  return template.replace(VARIABLE, (_variable, name: string) => {
    const found = values.find(({ parameter }) => parameter.name === name);
    return found ? inline(found.parameter, found.value) : '';
  });
}

function refusal(path: string, message: string) {
  return invalidInput('input', [{ path, message }]);
}
