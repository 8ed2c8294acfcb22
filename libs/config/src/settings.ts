import { z } from 'zod';
import { authSettings, identitySettings, staffSettings } from '#access';
import { assistantSettings } from '#assistant';
import { duration, endpointSettings, isObject, limitSettings, principal, rate, ruleSettings } from '#core';
import { directorySettings } from '#directory';
import { filesSetting } from '#files';
import { egressSettings } from '#outbound';
import { approvalSettings, taskSettings } from '#tasks';
import { auditSettings, logSettings, tracingSettings } from '#telemetry';
import { upstreamSettings } from '#upstreams';
import { address } from './address.js';

const publicUrl = z
  .url({ protocol: /^https?$/, error: 'expected a URL such as https://agents.example.com/billing' })
  .transform((text) => new URL(text))
  .refine(
    ({ username, search, hash, pathname }) => !username && !search && !hash && /^[\w./~-]*$/.test(pathname),
    {
      error: 'expected a URL with a plain path, and no user, query or fragment',
    },
  )
  .transform(({ origin, pathname }) => origin + pathname.replace(/\/+$/, ''));

const httpSettings = z
  .strictObject({
    hosts: z.array(z.string()).default([]).describe('Host names to answer to, besides that of publicUrl.'),
    origins: z
      .array(z.url({ protocol: /^https?$/ }).transform((url) => new URL(url).origin))
      .default([])
      .describe('Origins whose web pages may call the gateway.'),
    failedAuth: rate
      .prefault('100/m')
      .describe('How many wrong credentials from one address are answered with 401, before they get 429.'),
    maxWait: duration
      .pipe(z.number().min(50, { error: 'expected at least 50ms' }))
      .prefault('2s')
      .describe('How long a request may wait for an overloaded process, before it gets 503.'),
    linger: duration
      .prefault('0s')
      .describe('How long a stopping process keeps serving after it stops being ready.'),
  })
  .prefault({});

/** `tercet.yaml`, apart from the sections that shells check for themselves. docs/reference/configuration.md describes it. */
export const settingsSchema = z.strictObject({
  name: z.string().min(1).default('tercet').describe('What cards and descriptions call this agent.'),
  description: z.string().min(1).optional().describe('What it is for, in a sentence or two.'),
  version: z.string().min(1).default('1.0.0').describe("This agent's own version."),
  listen: address.prefault('127.0.0.1:8080'),
  publicUrl: publicUrl
    .optional()
    .describe('The base of every advertised URL. The default is http://<listen>.'),
  modules: z
    .array(z.string())
    .default([])
    .describe('Files that export toolsets, Nest modules, defined tools or middleware.'),
  shells: z
    .array(
      z.union([z.string().min(1), z.custom<object>(isObject)], { error: 'expected a file or a package' }),
    )
    .default([])
    .describe('Files or packages whose default export is a shell.'),
  store: z
    .string()
    .min(1)
    .default('./.tercet/state.db')
    .describe('A file, or the URL of a Redis or PostgreSQL server.'),
  files: filesSetting,
  secrets: z
    .array(
      z
        .string()
        .min(16, { error: 'expected at least 16 characters, such as from "openssl rand -base64 32"' }),
    )
    .default([])
    .describe('Sign and encrypt, newest first. By default one is made and kept in the store.'),
  admin: z
    .strictObject({
      listen: address.prefault('127.0.0.1:9464'),
      publicUrl: publicUrl
        .optional()
        .describe('Where people open the console, for links to it. The default is http://<admin.listen>.'),
      operators: z
        .array(
          principal.refine((name) => name !== 'anyone', {
            error: 'an operator must be someone in particular',
          }),
        )
        .default([])
        .describe('Who may use the operator API.'),
      staff: staffSettings,
    })
    .prefault({}),
  auth: authSettings,
  anp: identitySettings,
  expose: z.array(ruleSettings).default([]).describe('The whitelist. Nothing else exists.'),
  endpoints: endpointSettings,
  assistant: assistantSettings.optional(),
  directory: directorySettings.optional(),
  upstreams: upstreamSettings,
  tasks: taskSettings,
  approvals: approvalSettings,
  limits: limitSettings,
  http: httpSettings,
  egress: egressSettings,
  log: logSettings,
  audit: auditSettings,
  tracing: tracingSettings.optional(),
});

export type Settings = z.output<typeof settingsSchema>;
