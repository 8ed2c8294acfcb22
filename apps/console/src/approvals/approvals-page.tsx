import { useState } from 'react';
import type { HeldCall } from '#tasks';
import type { Inbox, Session } from '../data/answers.js';
import { withQuery, type Query } from '../data/route.js';
import { useResource } from '../data/use-resource.js';
import { Card } from '../parts/card.js';
import { Empty } from '../parts/empty.js';
import { Heading } from '../parts/heading.js';
import { Loaded } from '../parts/loaded.js';
import { Name } from '../parts/name.js';
import { Notice } from '../parts/notice.js';
import { Pager } from '../parts/pager.js';
import { Decision, type Verdict } from './decision.js';
import { HeldDetails } from './held-details.js';

export function ApprovalsPage({ query, session }: { query: Query; session: Session }) {
  const inbox = useResource<Inbox>(withQuery('approvals', { limit: '20', cursor: query.cursor }), 3000);
  const [deciding, decide] = useState<{ call: HeldCall; verdict: Verdict }>();
  const [outcome, setOutcome] = useState<string>();

  function decided(words: string) {
    setOutcome(words);
    inbox.reload();
  }

  return (
    <>
      <Heading
        title="Approvals"
        about="Calls that are held until you decide. The input is exactly what will run."
      />
      {outcome && <Notice tone="good">{outcome}</Notice>}
      <Loaded from={inbox}>
        {({ approvals, next_cursor }) => (
          <>
            {approvals.length === 0 && (
              <Empty
                icon="approvals"
                title={next_cursor ? 'Nothing for you on this page' : 'Nothing waits for you'}
              >
                A call comes here when its rule names <Name>{session.caller.id}</Name>, or one of your groups,
                under <code>approvers</code>.
              </Empty>
            )}
            {approvals.map((call) => (
              <Card key={call.task_id} title={call.tool} aside={<Name>{call.task_id.slice(0, 8)}</Name>}>
                <div className="padded stack">
                  <HeldDetails call={call} />
                  <div className="row end">
                    <button onClick={() => decide({ call, verdict: 'reject' })}>Reject</button>
                    <button className="primary" onClick={() => decide({ call, verdict: 'approve' })}>
                      Approve
                    </button>
                  </div>
                </div>
              </Card>
            ))}
            <Pager page="approvals" query={query} next={next_cursor} />
          </>
        )}
      </Loaded>
      {deciding && <Decision {...deciding} onDecided={decided} onClose={() => decide(undefined)} />}
    </>
  );
}
