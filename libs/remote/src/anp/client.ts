import { isObject, type Json, type JsonObject } from '#core';
import type { Caps } from '#outbound';
import { AgentError, LONGEST_MESSAGE } from '../agent-error.js';
import { BAD_REQUEST, faultOfStatus, RemoteFault, type Fetch } from '../fault.js';
import { fetchJson } from '../fetch-json.js';

export interface AnpClientOptions extends Caps {
  /** Wrap it in `signing` to call as the gateway. */
  readonly fetch: Fetch;
  readonly headers?: Readonly<Record<string, string>>;
}

export interface AnpCallOptions extends Pick<Caps, 'timeout'> {
  readonly signal?: AbortSignal;
  readonly headers?: Readonly<Record<string, string>>;
}

/** Calls the JSON-RPC endpoint of an ANP agent. */
export class AnpClient {
  private lastId = 0;

  constructor(
    readonly endpoint: string,
    private readonly options: AnpClientOptions,
  ) {}

  /**
   * Sends one request, once. From a Tercet gateway the result may be a handle: see `sendAnp`.
   * @throws AgentError if the agent answered with an error, or else RemoteFault.
   */
  async call(method: string, params: JsonObject, options: AnpCallOptions = {}): Promise<Json> {
    const { fetch, maxBytes } = this.options;
    const { status, body } = await fetchJson(fetch, this.endpoint, {
      method: 'POST',
      headers: { ...this.options.headers, ...options.headers, 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: ++this.lastId, method, params }),
      signal: options.signal,
      timeout: options.timeout ?? this.options.timeout,
      maxBytes,
    });

    const { result, error }: JsonObject = isObject(body) ? body : {};
    if (isObject(error)) {
      const message = typeof error.message === 'string' ? error.message : 'The agent answered with an error.';
      if (status < 300 || status === 500 || BAD_REQUEST.includes(status))
        throw new AgentError(message, { data: error.data });
      throw faultOfStatus(status, message.slice(0, LONGEST_MESSAGE));
    }
    if (BAD_REQUEST.includes(status))
      throw new AgentError(`The agent refused the request with status ${status}.`);
    if (status >= 300) throw faultOfStatus(status);
    if (result === undefined) throw new RemoteFault('The answer is not a JSON-RPC response.', true);
    return result;
  }
}
