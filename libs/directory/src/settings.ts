import { z } from 'zod';
import { duration, principal, rate, size } from '#core';

/** Anonymous callers cannot be told apart, so none of them could own an entry. */
const someone = principal.refine((name) => name !== 'anyone', {
  error: 'a registrant must be someone in particular',
});

const publicUrls = z
  .array(
    z
      .url({
        protocol: /^https?$/,
        error: "expected a gateway's publicUrl, such as https://agents.example.com",
      })
      .transform((url) => new URL(url).href.replace(/\/+$/, '')),
  )
  .default([]);

const seconds = duration
  .pipe(z.number().min(1000, { error: 'expected at least 1s' }))
  .transform((ms) => Math.floor(ms / 1000));

export const agentId = z.string().regex(/^[A-Za-z\d][!-~]{0,255}$/, {
  error: 'expected up to 256 printable ASCII characters without spaces, starting with a letter or a digit',
});

const invokeRule = z.strictObject({
  actions: z.array(z.string().min(1)).min(1).describe('Names of actions; * matches any text.'),
  registeredBy: z.array(someone).min(1).describe('Whose agents may be sent the input.'),
  to: z.array(principal).min(1).describe('Who may invoke them.'),
  rateLimit: rate.optional().describe('For each caller that the rule names, across all that they invoke.'),
});

export const directorySettings = z.strictObject({
  registrants: z.array(someone).default([]).describe('Who may register agents.'),
  readers: z.array(principal).default([]).describe('Who may discover them.'),
  invoke: z
    .array(invokeRule)
    .default([])
    .describe('What may be forwarded as this gateway, for whom, and to whom.'),
  via: z
    .array(z.string())
    .min(1)
    .default(['anp'])
    .describe('The shells on which discover and invoke are tools.'),
  forwardCaller: publicUrls.describe('Gateways that invoke tells on whose behalf it calls.'),
  rateLimit: rate.optional().describe('For each registrant, and for each reader.'),
  entries: z.int().positive().default(1000).describe('The most entries that one registrant may have.'),
  entrySize: size.prefault('256KiB').describe('The largest entry.'),
  maxTtl: seconds.prefault('1d').describe('The longest lease.'),
  timeout: duration.prefault('30s').describe('How long an agent has to answer one request.'),
  peers: publicUrls.describe('Other directories that discovery also asks.'),
  hops: z.int().min(0).max(8).default(2).describe('How many directories deep a search may go.'),
  peerTimeout: duration.prefault('1s').describe('How long a peer has to answer, for each hop that is left.'),
  announce: publicUrls.describe("Directories with which to register this gateway's advertised tools."),
  announceAs: agentId.optional().describe("The id to announce under. The default is the gateway's DID."),
  announceTtl: seconds
    .prefault('1m')
    .describe('The lease to ask for. It is renewed three times in that time.'),
});

export type DirectorySettings = z.output<typeof directorySettings>;
