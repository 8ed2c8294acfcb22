import { afterEach } from '@jest/globals';
import { startGateway } from 'tercet/testing';

/** The callers of most tests. Each one's key is its id. */
export const AUTH = {
  apiKeys: [
    { id: 'alice', key: 'alice', groups: ['staff'] },
    { id: 'bob', key: 'bob', groups: ['staff'] },
    { id: 'fiona', key: 'fiona', groups: ['finance'] },
    { id: 'olga', key: 'olga', groups: ['operators'] },
  ],
};

export const bearer = (key) => (key ? { authorization: `Bearer ${key}` } : {});

/** Settings under which staff may use every tool, with whatever a test adds or replaces. */
export function settings(overrides = {}) {
  return {
    auth: AUTH,
    expose: [{ tools: ['*'], to: ['group:staff'] }],
    ...overrides,
    admin: { operators: ['group:operators'], ...overrides.admin },
  };
}

/** Gives a way to start gateways in this process, which are stopped after each test. */
export function useGateways() {
  const started = [];
  afterEach(() => Promise.all(started.splice(0).map((gateway) => gateway.stop())));
  return async (modules, overrides = {}, parts = undefined) => {
    const gateway = await startGateway({ modules, config: settings(overrides), parts });
    started.push(gateway);
    return gateway;
  };
}

/** One HTTP request, with its JSON body parsed. It is a POST if there is a body. */
export async function http(url, { key, body, headers, method = body === undefined ? 'GET' : 'POST' } = {}) {
  const response = await fetch(url, {
    method,
    headers: {
      ...(body !== undefined && { 'content-type': 'application/json' }),
      ...bearer(key),
      ...headers,
    },
    body:
      body === undefined || typeof body === 'string' || body instanceof Uint8Array
        ? body
        : JSON.stringify(body),
  });
  const text = await response.text();
  const isJson = text && /json/.test(response.headers.get('content-type') ?? '');
  return {
    status: response.status,
    headers: response.headers,
    text,
    body: isJson ? JSON.parse(text) : undefined,
  };
}
