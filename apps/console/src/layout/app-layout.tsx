import { Component, useEffect, useRef, type ReactNode } from 'react';
import { AccountsPage } from '../accounts/accounts-page.js';
import { ApprovalsPage } from '../approvals/approvals-page.js';
import { AssistantPage } from '../assistant/assistant-page.js';
import { AuditPage } from '../audit/audit-page.js';
import { credential, signOut } from '../auth/credential.js';
import { CatalogPage } from '../catalog/catalog-page.js';
import { ToolPage } from '../catalog/tool-page.js';
import { Icon } from '../components/icon.js';
import { Notice } from '../components/status.js';
import { Identifier } from '../components/text.js';
import { linkTo, useRoute, type Route } from '../data/route.js';
import type { ConsoleSession } from '../data/types.js';
import { AgentPage } from '../directory/agent-page.js';
import { DirectoryPage } from '../directory/directory-page.js';
import { OverviewPage } from '../overview/overview-page.js';
import { TaskPage } from '../tasks/task-page.js';
import { TasksPage } from '../tasks/tasks-page.js';
import { Brand } from './brand.js';
import { switchTheme } from './theme.js';

const PAGES = {
  overview: () => <OverviewPage />,
  catalog: ({ id, query }, { caller, seesTenants }) =>
    id ? (
      <ToolPage name={id} callerId={caller.id} {...{ query, seesTenants }} />
    ) : (
      <CatalogPage {...{ query, seesTenants }} />
    ),
  tasks: ({ id, query }, { seesTenants }) =>
    id ? <TaskPage {...{ id, query }} /> : <TasksPage {...{ query, seesTenants }} />,
  approvals: ({ id, query }, session) => <ApprovalsPage {...{ id, query, session }} />,
  directory: ({ query }, { seesTenants }) =>
    query.agent ? <AgentPage query={query} /> : <DirectoryPage {...{ query, seesTenants }} />,
  audit: ({ query }, session) => <AuditPage {...{ query, session }} />,
  assistant: () => <AssistantPage />,
  accounts: () => <AccountsPage />,
} satisfies Record<string, (route: Route, session: ConsoleSession) => ReactNode>;

type PageName = keyof typeof PAGES;

/** This only hides links. The server decides who may see a page. */
function pagesFor({ operator, staff, hasAssistant, hasAccounts }: ConsoleSession): PageName[] {
  const isShown: Record<PageName, boolean> = {
    overview: staff,
    catalog: staff,
    tasks: operator,
    approvals: true,
    directory: operator,
    audit: operator,
    assistant: hasAssistant,
    accounts: hasAccounts,
  };
  return (Object.keys(PAGES) as PageName[]).filter((page) => isShown[page]);
}

export function AppLayout({ session }: { session: ConsoleSession }) {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const pages = pagesFor(session);
  const current = pages.find((page) => page === route.page) ?? pages[0] ?? 'approvals';
  const pageKey = linkTo(current, route.id, { agent: route.query.agent });

  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [pageKey]);

  return (
    <div className="app-layout">
      <header className="sidebar">
        <Brand name={session.name} />
        <nav aria-label="Pages">
          {pages.map((page) => (
            <a key={page} href={linkTo(page)} aria-current={page === current ? 'page' : undefined}>
              <Icon name={page} />
              {page.charAt(0).toUpperCase() + page.slice(1)}
            </a>
          ))}
        </nav>
        <div className="account">
          <div>
            <Identifier clip>{session.caller.id}</Identifier>
            {session.caller.tenant && <Identifier clip>{session.caller.tenant}</Identifier>}
            <span className="muted small">{session.operator ? 'Operator' : 'Inbox only'}</span>
          </div>
          <button className="quiet" title="Switch between light and dark" onClick={switchTheme}>
            <Icon name="theme" />
          </button>
          {credential() && (
            <button className="quiet" title="Sign out" onClick={() => signOut()}>
              <Icon name="leave" />
            </button>
          )}
        </div>
      </header>
      <main ref={main} tabIndex={-1} className="stack">
        <ErrorBoundary key={pageKey}>{PAGES[current](route, session)}</ErrorBoundary>
      </main>
    </div>
  );
}

/** Keeps the rest of the console usable when one page fails to render. */
class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    return error ? (
      <Notice tone="bad">This page cannot be shown: {error.message}</Notice>
    ) : (
      this.props.children
    );
  }
}
