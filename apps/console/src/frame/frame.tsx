import { useEffect, useRef, type ReactNode } from 'react';
import { ApprovalsPage } from '../approvals/approvals-page.js';
import { AuditPage } from '../audit/audit-page.js';
import { CatalogPage } from '../catalog/catalog-page.js';
import { ToolPage } from '../catalog/tool-page.js';
import type { Session } from '../data/answers.js';
import { linkTo, useRoute, type Route } from '../data/route.js';
import { DirectoryPage } from '../directory/directory-page.js';
import { OverviewPage } from '../overview/overview-page.js';
import { Icon } from '../parts/icon.js';
import { Name } from '../parts/name.js';
import { credential, signOut } from '../session/credential.js';
import { TaskPage } from '../tasks/task-page.js';
import { TasksPage } from '../tasks/tasks-page.js';
import { Brand } from './brand.js';
import { Breakdown } from './breakdown.js';
import { switchTheme } from './theme.js';

const PAGES = {
  overview: () => <OverviewPage />,
  catalog: ({ id, query }, { caller }) =>
    id ? <ToolPage name={id} query={query} self={caller.id} /> : <CatalogPage query={query} />,
  tasks: ({ id, query }) => (id ? <TaskPage id={id} /> : <TasksPage query={query} />),
  approvals: ({ query }, session) => <ApprovalsPage query={query} session={session} />,
  directory: ({ query }) => <DirectoryPage query={query} />,
  audit: ({ query }) => <AuditPage query={query} />,
} satisfies Record<string, (route: Route, session: Session) => ReactNode>;

type PageName = keyof typeof PAGES;

export function Frame({ session }: { session: Session }) {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  // Only to spare people pages that the server would refuse them.
  const pages: PageName[] = session.operator ? (Object.keys(PAGES) as PageName[]) : ['approvals'];
  const current = pages.find((page) => page === route.page) ?? (session.operator ? 'overview' : 'approvals');
  const place = linkTo(current, route.id);

  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [place]);

  return (
    <div className="frame">
      <header className="side">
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
            <Name clip>{session.caller.id}</Name>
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
        <Breakdown key={place}>{PAGES[current](route, session)}</Breakdown>
      </main>
    </div>
  );
}
