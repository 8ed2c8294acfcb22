import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Configuration } from '#config';
import { jsonObject, quote, TercetError, type Catalog } from '#core';
import type { Exchange } from '#http';
import { OutboundError, type Outbound } from '#outbound';

export interface TrialDependencies {
  readonly configuration: Configuration;
  readonly publicUrl: string;
  readonly catalog: Catalog;
  readonly outbound: Outbound;
}

export const trial = z.strictObject({
  tool: z.string(),
  shell: z.enum(['mcp', 'a2a', 'anp', 'rest']),
  input: jsonObject,
  /** The page sends the same one again for a second click, or after a lost answer. */
  key: z
    .string()
    .regex(/^[\w-]{1,64}$/)
    .default(() => randomUUID()),
});

/** Longer than a shell holds a call by default. */
const TIMEOUT_MS = 60_000;

/** Where this process serves a shell, if it does. */
export type ShellUrl = (shell: string) => string | undefined;

/**
 * Calls a tool as a client would: over HTTP, through the shell's guards, with the credential that came with the
 * request. So the console cannot reach a tool that its user may not use.
 */
export async function tryTool(
  dependencies: TrialDependencies,
  urlOf: ShellUrl,
  asked: z.output<typeof trial>,
  request: Exchange,
) {
  const { tool, shell, input, key } = asked;
  const info = dependencies.catalog.entries.get(tool)?.info;
  if (!info) throw new TercetError('unknown_tool', `There is no tool ${quote(tool)}.`);
  const { authorization } = request.headers;
  if (!authorization)
    throw new TercetError('unsupported', 'Trying a tool needs a key or a token to send. Sign in with one.');
  // The default publicUrl is only a guess at where a gateway is, so no credential is sent there.
  const base = urlOf(shell) ?? dependencies.configuration.settings.publicUrl;
  if (!base) {
    const fix = 'Set publicUrl, or open the console of one that does.';
    throw new TercetError('unsupported', `This process does not run the ${shell} shell. ${fix}`);
  }

  // Imported here, so that a process that never makes such a call does not load the clients.
  const { callRequests, curlCommand } = await import('#clients');
  const call = callRequests[shell](info, input);
  const sentHeaders = { ...call.headers, 'idempotency-key': key };
  const earlierTask = await taskUnder(key, request);
  const started = performance.now();
  // It goes on if the browser's connection is cut, so that sending it again finds the result.
  const { status, headers, body } = await dependencies.outbound
    .trustedRequest(base + call.path, {
      method: 'POST',
      headers: { ...sentHeaders, authorization },
      body: call.body,
      timeout: TIMEOUT_MS,
      // MCP sends a result twice, once of them escaped.
      maxBytes: 4 * dependencies.configuration.settings.limits.result,
    })
    .catch((error: unknown) => {
      if (!(error instanceof OutboundError)) throw error;
      const warning = error.sent ? ' This may have run. Sending it again is safe.' : '';
      throw new TercetError('unavailable', `${base}${call.path}: ${error.message}${warning}`);
    });
  return {
    request: { url: base + call.path, headers: sentHeaders, body: call.body },
    response: { status, headers, body: body.toString(), ms: performance.now() - started },
    curl: curlCommand(dependencies.publicUrl, call),
    /** Set if the call had been made already, so that this request ran nothing. */
    earlierTask,
  };
}

async function taskUnder(key: string, { gateway: { tasks } }: Exchange): Promise<string | undefined> {
  const id = tasks.idForKey(key);
  // If the store is down, the call itself says what that means for it.
  return id && (await tasks.summary(id).catch(() => undefined))?.id;
}
