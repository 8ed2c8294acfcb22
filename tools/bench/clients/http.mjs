import { once } from 'node:events';
import { request } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import { check, numbered } from './exchange.mjs';
import { wrk } from './wrk.mjs';

/** More than a server can check on one core. A run that uses them up ends early. */
const SIGNATURES_A_SECOND = 6000;

export class HttpClient {
  /** A caller has `headers` that serve for any request, or `sign`, which gives those for one. */
  constructor(origin, folder, caller = {}) {
    Object.assign(this, { origin, folder, caller });
  }

  as(caller) {
    return new HttpClient(this.origin, this.folder, caller);
  }

  /** Gives the response with its body unread. An exchange that has no body is a GET. */
  async open(exchange) {
    const { path, headers, body, status } = this.#addressed(exchange);
    const method = body === undefined ? 'GET' : 'POST';
    const sent = request(this.origin + path, { method, headers }).end(body && numbered(body));
    const [response] = await once(sent, 'response');
    if (![status ?? 200].flat().includes(response.statusCode)) {
      throw new Error(`${path} answered ${response.statusCode}: ${(await textOf(response)).slice(0, 500)}`);
    }
    return response;
  }

  async send(exchange) {
    const response = await this.open(exchange);
    const text = await textOf(response);
    check(exchange, text);
    return { headers: response.headers, text };
  }

  load(exchanges, options) {
    // A signature is taken only once, so each request is signed beforehand.
    const limit = this.caller.sign ? Math.ceil(options.seconds * SIGNATURES_A_SECOND) : options.limit;
    const length = this.caller.sign ? limit : exchanges.length;
    const planned = Array.from({ length }, (_, index) =>
      this.#addressed(exchanges[index % exchanges.length]),
    );
    return wrk(this, planned, { ...options, limit });
  }

  #addressed(exchange) {
    const { sign } = this.caller;
    const body = sign ? numbered(exchange.body) : exchange.body;
    const credentials = sign?.(this.origin + exchange.path, body) ?? this.caller.headers;
    const headers = { 'content-type': 'application/json', ...credentials, ...exchange.headers };
    return { ...exchange, body, headers };
  }
}
