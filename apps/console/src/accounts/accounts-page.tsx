import { useState } from 'react';
import type { ConsoleAnswers } from '#admin';
import { AsyncContent, EmptyState } from '../components/async-content.js';
import { ConfirmDialog } from '../components/confirm-dialog.js';
import { PageHeader } from '../components/containers.js';
import { Notice, Status } from '../components/status.js';
import { Table, type Column } from '../components/table.js';
import { Identifier } from '../components/text.js';
import { useResource } from '../data/hooks.js';
import { request } from '../data/request.js';

type Accounts = ConsoleAnswers['accounts'];
type Revoked = ConsoleAnswers['revoked'];

const STATES = {
  connected: <Status tone="good">Connected</Status>,
  pending: <Status tone="warn">Waits for its code</Status>,
};

/** The accounts that the person who is signed in has connected at upstreams. */
export function AccountsPage() {
  const listing = useResource<Accounts>('api/console/accounts', 5000);
  const [revoking, setRevoking] = useState<string>();
  const [done, setDone] = useState<Revoked>();

  const columns: Column<Accounts['accounts'][number]>[] = [
    { title: 'Upstream', cell: ({ upstream }) => <Identifier>{upstream}</Identifier> },
    { title: 'State', cell: ({ state }) => STATES[state] },
    {
      title: 'Access',
      layout: 'fit',
      cell: ({ upstream }) => (
        <button aria-label={`Revoke ${upstream}`} onClick={() => setRevoking(upstream)}>
          Revoke
        </button>
      ),
    },
  ];
  const revoke = async (upstream: string) =>
    setDone(await request<Revoked>(`api/console/accounts/${upstream}/revoke`, { body: {} }));

  return (
    <>
      <PageHeader title="Accounts" description="Your own accounts at upstreams, whose tools act as you." />
      {done && (
        <Notice tone={done.revoked ? 'good' : 'warn'}>
          Your account at <Identifier>{done.upstream}</Identifier> is disconnected.{' '}
          {done.revoked
            ? 'Its issuer has revoked the access.'
            : 'Its issuer did not confirm that the access is revoked, so remove it in your settings there too.'}
        </Notice>
      )}
      <AsyncContent from={listing}>
        {({ accounts }) =>
          accounts.length > 0 ? (
            <div className="card">
              <Table label="Accounts" columns={columns} rows={accounts} keyOf={({ upstream }) => upstream} />
            </div>
          ) : (
            <EmptyState icon="accounts" title="No account is connected">
              A tool that needs one gives you a link to connect it, the first time that you call it.
            </EmptyState>
          )
        }
      </AsyncContent>
      {revoking && (
        <ConfirmDialog
          title={`Revoke your account at ${revoking}?`}
          confirmLabel="Revoke the access"
          isDestructive
          onConfirm={() => revoke(revoking)}
          onClose={() => setRevoking(undefined)}
        >
          <p>Your session there ends, and its tools can no longer act as you until you connect again.</p>
        </ConfirmDialog>
      )}
    </>
  );
}
