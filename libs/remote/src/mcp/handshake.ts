import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject } from '#core';
import { OutboundError } from '#outbound';
import { RemoteFault } from '../fault.js';
import type { Command } from './child.js';
import { RpcError, type Connection } from './connection.js';
import { HttpTransport, Refusal } from './http.js';
import { CAPABILITIES, CLIENT_INFO, MODERN, NEWEST_LEGACY } from './revision.js';
import { openSse } from './sse.js';
import { openStdio } from './stdio.js';
import type { Dial, Send } from './transport.js';

export type McpTarget = { readonly maxBytes: number } & (
  | { readonly url: URL; readonly send: Send }
  | { readonly command: Command; readonly onNoise: (line: string) => void }
);

/** Opens a connection in place of the one that it opened before. */
type Open = (dial: Dial) => Promise<Connection>;

const HTTP_PATIENCE = 15_000;
/** A first `npx` or `uvx` downloads the server. */
const CHILD_PATIENCE = 5 * 60_000;
const PROBE_PATIENCE = 1500;

/** Finds the newest revision and transport that the server speaks. */
export function handshake(target: McpTarget, open: Open): Promise<Connection> {
  const { maxBytes } = target;
  if ('url' in target) {
    const { url, send } = target;
    return overHttp(url, send, maxBytes, open).catch((error: unknown) => {
      const { cause } = error as Error;
      if (!(cause instanceof OutboundError && cause.reason === 'redirect')) throw error;
      // No redirect is followed, but the usual one, from Python's servers, only adds or drops a final slash.
      const pathname = url.pathname.endsWith('/') ? url.pathname.slice(0, -1) : `${url.pathname}/`;
      return overHttp(Object.assign(new URL(url), { pathname }), send, maxBytes, open);
    });
  }
  return overStdio(() => open((receiver) => openStdio(target.command, maxBytes, receiver, target.onNoise)));
}

async function overHttp(url: URL, send: Send, maxBytes: number, open: Open): Promise<Connection> {
  const connection = await open((receiver) => new HttpTransport(url, send, maxBytes, receiver));
  try {
    if (await discover(connection, HTTP_PATIENCE)) return connection;
  } catch (error) {
    // Some earlier servers meet a request before the handshake with a 500, or with no JSON-RPC at all.
    const wasReached = error instanceof Refusal || (error instanceof RemoteFault && error.mayHaveRun);
    if (!wasReached) throw error;
  }
  try {
    return await initialize(connection, HTTP_PATIENCE);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  return initialize(await open((receiver) => openSse(url, send, maxBytes, receiver)), HTTP_PATIENCE);
}

/**
 * An earlier server may refuse `server/discover`, ignore it, or exit, and silence may as well be a slow start.
 * So after a short wait it is sent `initialize` too. Where that spoils the process, a second one is started.
 */
async function overStdio(start: () => Promise<Connection>): Promise<Connection> {
  const connection = await start();
  const probe = { isModern: false };
  const probing = discover(connection, CHILD_PATIENCE).then(
    (isModern) => (probe.isModern = isModern),
    () => false,
  );
  if (await Promise.race([probing, sleep(PROBE_PATIENCE, false, { ref: false })])) return connection;

  const failure = await initialize(connection, CHILD_PATIENCE).then(
    () => undefined,
    (error: unknown) => error as Error,
  );
  if (failure && !connection.ended.aborted) await Promise.race([probing, sleep(PROBE_PATIENCE)]);
  if (probe.isModern) {
    const fresh = await start();
    return (await discover(fresh, CHILD_PATIENCE)) ? fresh : initialize(fresh, CHILD_PATIENCE);
  }
  if (!failure) return connection;
  if (failure instanceof RpcError) throw failure;
  return initialize(await start(), CHILD_PATIENCE);
}

async function discover(connection: Connection, timeout: number): Promise<boolean> {
  try {
    const found = await connection.start('server/discover', {}, { timeout }).result;
    const isModern = Array.isArray(found.supportedVersions) && found.supportedVersions.includes(MODERN);
    if (isModern) connection.capabilities = capabilitiesIn(found);
    return isModern;
  } catch (error) {
    if (error instanceof RpcError) return false;
    throw error;
  }
}

async function initialize(connection: Connection, timeout: number): Promise<Connection> {
  connection.modern = false;
  const offer = { protocolVersion: NEWEST_LEGACY, capabilities: CAPABILITIES, clientInfo: CLIENT_INFO };
  const agreed = await connection.start('initialize', offer, { timeout }).result;
  const version = agreed.protocolVersion;
  if (typeof version !== 'string' || !/^[\d-]{10}$/.test(version))
    throw new RemoteFault('The server did not name a revision of MCP.', false);
  connection.headers = { 'mcp-protocol-version': version };
  connection.capabilities = capabilitiesIn(agreed);
  await connection.post({ method: 'notifications/initialized' });
  return connection;
}

function capabilitiesIn({ capabilities }: JsonObject): JsonObject {
  return isObject(capabilities) ? capabilities : {};
}
