import { setTimeout as sleep } from 'node:timers/promises';
import { asString, isObject, type JsonObject } from '#core';
import { OutboundError } from '#outbound';
import { RemoteError, TransportError } from '../errors.js';
import type { HttpRequest } from '../http.js';
import type { Connection } from './connection.js';
import { LATEST_LEGACY_VERSION, MODERN_VERSION } from './protocol.js';
import { HttpTransport, RequestRejected } from './transports/http.js';
import type { Command } from './transports/server-process.js';
import { openSse } from './transports/sse.js';
import { openStdio } from './transports/stdio.js';
import type { TransportFactory } from './transports/transport.js';

export interface HttpTarget {
  readonly url: URL;
  readonly request: HttpRequest;
  readonly maxBytes: number;
  /** For a server that is known to take legacy requests without one, as a Tercet gateway does. */
  readonly skipHandshake?: boolean;
}

interface StdioTarget {
  readonly command: Command;
  readonly onOutput: (line: string) => void;
  readonly maxBytes: number;
}

export type McpTarget = (HttpTarget | StdioTarget) & {
  /** For a server that is known not to speak 2026-07-28, and so need not be asked. */
  readonly isLegacy?: boolean;
};

/** Opens a connection, and closes the one that it opened before. */
export type Open = (createTransport: TransportFactory) => Promise<Connection>;

const HTTP_TIMEOUT_MS = 15_000;
/** A first `npx` or `uvx` downloads the server. */
const START_TIMEOUT_MS = 5 * 60_000;
const PROBE_TIMEOUT_MS = 1500;

/** Finds the newest revision and transport that the server speaks. */
export function handshake(target: McpTarget, open: Open): Promise<Connection> {
  if ('command' in target) {
    const { command, maxBytes, onOutput } = target;
    const start = () => open((receiver) => openStdio(command, maxBytes, receiver, onOutput));
    return target.isLegacy ? start().then((child) => initialize(child, START_TIMEOUT_MS)) : overStdio(start);
  }
  return overHttp(target, open).catch((error: unknown) => {
    const { cause } = error as Error;
    if (!(cause instanceof OutboundError && cause.reason === 'redirect')) throw error;
    // No redirect is followed, but the usual one, from Python's servers, only adds or drops a final slash.
    const url = new URL(target.url);
    url.pathname = url.pathname.endsWith('/') ? url.pathname.slice(0, -1) : `${url.pathname}/`;
    return overHttp({ ...target, url }, open);
  });
}

async function overHttp(target: HttpTarget & McpTarget, open: Open): Promise<Connection> {
  const { url, request, maxBytes, skipHandshake } = target;
  const connection = await open((receiver) => new HttpTransport(url, request, maxBytes, receiver));
  if (skipHandshake) {
    connection.modern = false;
    connection.headers = { 'mcp-protocol-version': LATEST_LEGACY_VERSION };
    return connection;
  }
  try {
    if (!target.isLegacy && (await discover(connection, HTTP_TIMEOUT_MS))) return connection;
  } catch (error) {
    // Some legacy servers answer a request before the handshake with a 401, a 500 or no JSON-RPC at all.
    const wasReached =
      error instanceof RequestRejected || (error instanceof TransportError && error.mayHaveRun);
    if (!wasReached) throw error;
  }
  try {
    return await initialize(connection, HTTP_TIMEOUT_MS);
  } catch (error) {
    if (!(error instanceof RequestRejected) || error.status === 401 || error.status === 403) throw error;
  }
  return initialize(await open((receiver) => openSse(url, request, maxBytes, receiver)), HTTP_TIMEOUT_MS);
}

/**
 * A legacy server may refuse `server/discover`, ignore it or exit, and a silent one may only be slow to start.
 * So after a short wait it is sent `initialize` too. If the process is then unusable, a second one is started.
 */
async function overStdio(start: () => Promise<Connection>): Promise<Connection> {
  const connection = await start();
  const probe = { isModern: false };
  const probing = discover(connection, START_TIMEOUT_MS).then(
    (isModern) => (probe.isModern = isModern),
    () => false,
  );
  if (await Promise.race([probing, sleep(PROBE_TIMEOUT_MS, false, { ref: false })])) return connection;

  const failure = await initialize(connection, START_TIMEOUT_MS).then(
    () => undefined,
    (error: unknown) => error as Error,
  );
  if (failure && !connection.ended.aborted) await Promise.race([probing, sleep(PROBE_TIMEOUT_MS)]);
  if (probe.isModern) {
    const fresh = await start();
    return (await discover(fresh, START_TIMEOUT_MS)) ? fresh : initialize(fresh, START_TIMEOUT_MS);
  }
  if (!failure) return connection;
  if (failure instanceof RemoteError) throw failure;
  return initialize(await start(), START_TIMEOUT_MS);
}

async function discover(connection: Connection, timeout: number): Promise<boolean> {
  try {
    const found = await connection.start('server/discover', {}, { timeout }).result;
    const isModern =
      Array.isArray(found.supportedVersions) && found.supportedVersions.includes(MODERN_VERSION);
    if (isModern) describe(connection, found);
    return isModern;
  } catch (error) {
    if (error instanceof RemoteError) return false;
    throw error;
  }
}

async function initialize(connection: Connection, timeout: number): Promise<Connection> {
  connection.modern = false;
  const agreed = await connection.start('initialize', connection.profile.initialize, { timeout }).result;
  const version = agreed.protocolVersion;
  if (typeof version !== 'string' || !/^[\d-]{10}$/.test(version))
    throw new TransportError('The server did not name a revision of MCP.', false);
  const { cookie } = connection.transport;
  connection.headers = { 'mcp-protocol-version': version, ...(cookie && { cookie }) };
  describe(connection, agreed);
  await connection.post({ method: 'notifications/initialized' });
  return connection;
}

function describe(connection: Connection, { capabilities, instructions }: JsonObject): void {
  connection.capabilities = isObject(capabilities) ? capabilities : {};
  connection.instructions = asString(instructions);
}
