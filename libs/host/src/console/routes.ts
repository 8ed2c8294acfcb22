import { bodyOf, json, problem, queryOf, type Method } from 'tercet/shell';
import { isAmong } from '#core';
import { operatorRoute } from '../admin/operator-api.js';
import type { Core } from '../core.js';
import type { Exchange } from '../http/exchange.js';
import type { HostRoute, Mount } from '../http/mount.js';
import { describeTool, listCatalog, viewpoint } from './catalog.js';
import { agentFilter, listAgents } from './directory.js';
import { files } from './files.js';
import { Overview } from './overview.js';
import { arrival, beginSignIn, departure, finishSignIn, issuersToSignInWith } from './sign-in.js';
import { trial, tryTool, type ShellUrl } from './trial.js';

type Answer = (request: Exchange) => object | Promise<object>;

const answering = (answer: Answer) => async (request: Exchange) =>
  json(await answer(request), { headers: { 'cache-control': 'no-store' } });

/** Who the credential belongs to. To a request without one, only the ways to sign in. */
function sessionOf(core: Core, { origin: { caller } }: Exchange) {
  return {
    name: core.configuration.settings.name,
    caller,
    operator: isAmong(caller, core.policy.operators),
    issuers: issuersToSignInWith(core),
  };
}

/** The console, on the admin listener. For tasks and approvals it uses the routes that any client does. */
export function openConsole(core: Core, urlOf: ShellUrl): Mount & Pick<Overview, 'close'> {
  const overview = new Overview(core);
  const open = (method: Method, path: string, answer: Answer): HostRoute => ({
    ...{ method, path: `/api/console/${path}`, public: true },
    handle: answering(answer),
  });
  const closed = (method: Method, path: string, answer: Answer) =>
    operatorRoute(() => core.policy.operators, method, `/api/console/${path}`, answering(answer));
  return {
    name: 'console',
    refuse: problem,
    close: overview.close,
    routes: [
      ...files,
      open('GET', 'session', (request) => sessionOf(core, request)),
      open('POST', 'sign-in', (request) =>
        beginSignIn(core, bodyOf(request, departure), request.headers.origin),
      ),
      open('POST', 'token', (request) => finishSignIn(core, bodyOf(request, arrival))),
      closed('GET', 'overview', () => overview.read()),
      closed('GET', 'census', () => core.engine.census()),
      closed('GET', 'audit', () => core.audit.recent()),
      closed('GET', 'directory', (request) => listAgents(core, queryOf(request, agentFilter))),
      closed('GET', 'catalog', (request) => listCatalog(core, queryOf(request, viewpoint))),
      closed('GET', 'catalog/:name', (request) =>
        describeTool(core, request.params.name ?? '', queryOf(request, viewpoint), request.origin.caller),
      ),
      closed('POST', 'try', (request) => tryTool(core, urlOf, bodyOf(request, trial), request)),
    ],
  };
}

/** What the routes answer with, for the page. */
export interface ConsoleAnswers {
  session: ReturnType<typeof sessionOf>;
  signIn: Awaited<ReturnType<typeof beginSignIn>>;
  token: Awaited<ReturnType<typeof finishSignIn>>;
  overview: Awaited<ReturnType<Overview['read']>>;
  catalog: ReturnType<typeof listCatalog>;
  tool: ReturnType<typeof describeTool>;
  directory: Awaited<ReturnType<typeof listAgents>>;
  trial: Awaited<ReturnType<typeof tryTool>>;
}
