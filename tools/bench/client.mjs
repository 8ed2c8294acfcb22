import { request } from 'undici';

/** Stands, in a body, for a number that differs with each request: ids must not repeat. */
export const UNIQUE = '@unique@';

let sequence = 0;

/** The first of a run of numbers that no other request has had. */
export function reserveNumbers(count) {
  return (sequence += count) - count + 1;
}

export function rpc(method, params) {
  return JSON.stringify({ jsonrpc: '2.0', id: `r${UNIQUE}`, method, params });
}

export function headersOf(target, exchange) {
  return { 'content-type': 'application/json', ...target.headers, ...exchange.headers };
}

/**
 * Makes one exchange, `{ path, headers, body, expect }`. Its answer must hold every text in `expect`, which is
 * also what wrk checks under load.
 */
export async function send(target, exchange) {
  const { path, body, expect = [] } = exchange;
  const response = await request(target.origin + path, {
    method: 'POST',
    headers: headersOf(target, exchange),
    body: body.replaceAll(UNIQUE, reserveNumbers(1)),
  });
  const text = await response.body.text();
  if (response.statusCode >= 300 || !expect.every((wanted) => text.includes(wanted))) {
    throw new Error(`${path} gave a wrong answer: ${response.statusCode} ${text.slice(0, 500)}`);
  }
  return { headers: response.headers, result: text && JSON.parse(text).result };
}
