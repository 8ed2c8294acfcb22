import { a2a } from './a2a.js';
import { anp } from './anp.js';
import { mcp } from './mcp.js';
import { rest } from './rest.js';

/** A client for each of Tercet's own shells. They are for Tercet's gateways only: `remote` speaks to other servers. */
export const clients = { mcp, a2a, anp, rest };

export type { Connect, ShellClient, Target, TaskClient, TaskReport } from './client.js';
export { Session } from './session.js';
