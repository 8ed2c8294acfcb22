import { bodyOf, json, problem, queryOf, type Method } from 'tercet/shell';
import { hasTenants } from '#access';
import { isAnonymous, TercetError, type TenantScope } from '#core';
import type { Exchange, HostRoute, RouteGroup } from '#http';
import type { Upstreams } from '#upstreams';
import { operatorRoute } from '../operator.js';
import {
  catalogQuery,
  describeTool,
  explainCall,
  explainRequest,
  listCatalog,
  type CatalogDependencies,
} from './catalog.js';
import {
  agentFilter,
  agentQuery,
  describeAgent,
  listAgents,
  type DirectoryDependencies,
} from './directory.js';
import { readOverview, type OverviewDependencies } from './overview.js';
import {
  answerOwnTask,
  answers,
  askAssistant,
  assistantShell,
  chatMessage,
  ownTask,
  type OwnTasksDependencies,
} from './own-tasks.js';
import {
  beginSignIn,
  finishSignIn,
  signInIssuers,
  signInRequest,
  tokenRequest,
  type SignInDependencies,
} from './sign-in.js';
import { staticFileRoutes } from './static-files.js';
import { trial, tryTool, type ShellUrl, type TrialDependencies } from './trial.js';
import { listAccounts, listUpstreams, revokeAccount, type UpstreamsDependencies } from './upstreams.js';

export interface ConsoleDependencies
  extends
    CatalogDependencies,
    DirectoryDependencies,
    OverviewDependencies,
    OwnTasksDependencies,
    SignInDependencies,
    TrialDependencies,
    UpstreamsDependencies {
  readonly upstreams: Pick<Upstreams, 'all' | 'health' | 'accountsAt'>;
}

type Answer = object | Promise<object>;
type Handler = (request: Exchange) => Answer;
type ScopedHandler = (request: Exchange, scope: TenantScope) => Answer;

const asJson = async (answer: Answer) => json(await answer, { headers: { 'cache-control': 'no-store' } });

/** Who the credential belongs to. A request without one learns only how to sign in. */
function sessionOf(dependencies: ConsoleDependencies, { origin: { caller } }: Exchange) {
  const scope = dependencies.policy.operatorScope(caller);
  const { audit } = dependencies.configuration.settings;
  return {
    name: dependencies.configuration.settings.name,
    caller,
    operator: scope !== undefined,
    /** Whether they see the pages about the whole deployment. */
    staff: scope === 'all',
    seesTenants: scope === 'all' && hasTenants(dependencies.policy.configuration.settings.auth),
    auditRetentionMs: scope && audit.enabled ? audit.retention : 0,
    issuers: signInIssuers(dependencies),
    hasAssistant: assistantShell(dependencies, caller) !== undefined,
    hasAccounts: dependencies.upstreams.all.some(({ accounts }) => accounts),
  };
}

/** The console, on the admin listener. For tasks and approvals it uses the routes that any client does. */
export function consoleRoutes(dependencies: ConsoleDependencies, urlOf: ShellUrl): RouteGroup {
  const forAnyone = (method: Method, path: string, handler: Handler): HostRoute => ({
    ...{ method, path: `/api/console/${path}`, public: true },
    handle: (request) => asJson(handler(request)),
  });
  const forCallers = (method: Method, path: string, handler: Handler): HostRoute => ({
    ...forAnyone(method, path, (request) => {
      if (isAnonymous(request.origin.caller)) throw new TercetError('unauthenticated', 'Sign in first.');
      return handler(request);
    }),
    public: false,
  });
  const forOperators = (method: Method, path: string, handler: ScopedHandler) =>
    operatorRoute(dependencies.policy, method, `/api/console/${path}`, (request, scope) =>
      asJson(handler(request, scope)),
    );
  const forStaff = (method: Method, path: string, handler: Handler) =>
    forOperators(method, path, (request, scope) => {
      if (scope === 'all') return handler(request);
      throw new TercetError(
        'forbidden',
        'This is about every tenant, so it is only for those in admin.staff.',
      );
    });
  return {
    name: 'console',
    refuse: problem,
    hasSearches: true,

    routes: [
      ...staticFileRoutes,
      forAnyone('GET', 'session', (request) => sessionOf(dependencies, request)),
      forAnyone('POST', 'sign-in', (request) =>
        beginSignIn(dependencies, bodyOf(request, signInRequest), request.headers.origin),
      ),
      forAnyone('POST', 'token', (request) => finishSignIn(dependencies, bodyOf(request, tokenRequest))),
      forStaff('GET', 'overview', () => readOverview(dependencies)),
      forOperators('GET', 'directory', (request, scope) =>
        listAgents(dependencies, scope, queryOf(request, agentFilter)),
      ),
      forOperators('GET', 'agent', (request, scope) =>
        describeAgent(dependencies, scope, queryOf(request, agentQuery)),
      ),
      forStaff('GET', 'catalog', (request) => listCatalog(dependencies, queryOf(request, catalogQuery))),
      forStaff('GET', 'catalog/:name', ({ params, origin }) =>
        describeTool(dependencies, params.name ?? '', origin.caller),
      ),
      forStaff('POST', 'explain', (request) =>
        explainCall(dependencies, bodyOf(request, explainRequest), request.origin.caller),
      ),
      forStaff('GET', 'upstreams', () => listUpstreams(dependencies)),
      forCallers('GET', 'accounts', ({ origin }) => listAccounts(dependencies, origin.caller)),
      forCallers('POST', 'accounts/:upstream/revoke', ({ params, origin }) =>
        revokeAccount(dependencies, origin, params.upstream ?? ''),
      ),
      forCallers('POST', 'assistant', (request) =>
        askAssistant(dependencies, request.origin, bodyOf(request, chatMessage)),
      ),
      forCallers('GET', 'own-tasks/:id', ownTask),
      forCallers('POST', 'own-tasks/:id/respond', (request) =>
        answerOwnTask(request, bodyOf(request, answers)),
      ),
      forStaff('POST', 'try', (request) => tryTool(dependencies, urlOf, bodyOf(request, trial), request)),
    ],
  };
}

/** What the routes answer with, for the page. */
export interface ConsoleAnswers {
  session: ReturnType<typeof sessionOf>;
  signIn: Awaited<ReturnType<typeof beginSignIn>>;
  token: Awaited<ReturnType<typeof finishSignIn>>;
  overview: Awaited<ReturnType<typeof readOverview>>;
  catalog: Awaited<ReturnType<typeof listCatalog>>;
  explained: Awaited<ReturnType<typeof explainCall>>;
  upstreams: Awaited<ReturnType<typeof listUpstreams>>;
  accounts: Awaited<ReturnType<typeof listAccounts>>;
  revoked: Awaited<ReturnType<typeof revokeAccount>>;
  agent: Awaited<ReturnType<typeof describeAgent>>;
  asked: Awaited<ReturnType<typeof askAssistant>>;
  ownTask: Awaited<ReturnType<typeof ownTask>>;
  tool: ReturnType<typeof describeTool>;
  directory: Awaited<ReturnType<typeof listAgents>>;
  trial: Awaited<ReturnType<typeof tryTool>>;
}
