/**
 * A scenario is a measure, a setup and groups of rows. The rows of a group are sampled in turn and compared with each
 * other. A scenario that is `optIn` runs only when it is named. A setup, to which a row may add, has:
 *
 * - `tools`, `rules`, `keys`: how many, and `tool`: more options for each tool
 * - `behaviors`: also the tools that write, wait and fail
 * - `enhancers`: the tools are methods, with a guard and an interceptor
 * - `input`: `class` (the default), `zod` or `json`, for Tercet's tools
 * - `bytes`: the size of the argument, which is one string or, with `objects`, many small objects
 * - `caller`: a kind from servers/callers.mjs, by default `key`
 * - `stdio` in place of HTTP, and `connections`, by default 32
 * - `upstream`: `stdio` or `http`, to call a mounted tool, and `sessions`: the HTTP one keeps sessions
 * - `store`: `redis` or `postgres` in place of the embedded store; `separateWorker`; and `config`: more of tercet.yaml
 */
import { assistant } from './assistant.mjs';
import { audit } from './audit.mjs';
import { calls } from './calls.mjs';
import { catalog } from './catalog.mjs';
import { directory } from './directory.mjs';
import { files } from './files.mjs';
import { mount } from './mount.mjs';
import { postgres } from './postgres.mjs';
import { tasks } from './tasks.mjs';
import { wide } from './wide.mjs';

export const scenarios = {
  ...calls,
  ...tasks,
  ...postgres,
  ...wide,
  ...audit,
  ...directory,
  ...files,
  ...mount,
  ...catalog,
  ...assistant,
};
