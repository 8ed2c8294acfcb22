import type { Tool } from '../data/answers.js';
import { Status } from '../parts/badge.js';
import { Facts } from '../parts/facts.js';
import { Name } from '../parts/name.js';

/** The whitelist's verdict on one caller, shell by shell, and its reasons. */
export function Access({ caller, shells, approvals, rateLimits, through }: Tool['access']) {
  const listed = (names: readonly string[], joint: string) =>
    names.length > 0 && <Name>{names.join(joint)}</Name>;
  return (
    <>
      <Facts
        of={{
          Caller: <Name>{caller.id}</Name>,
          Groups: listed(caller.groups, ', '),
          Scopes: listed(caller.scopes, ', '),
          'Needs approval by': listed(
            approvals.map((approvers) => approvers.join(' or ')),
            ', and ',
          ),
          'Rate limit': listed(rateLimits, ', '),
          'Also through': listed(through, ', '),
        }}
      />
      <ul className="verdicts" aria-label="Verdicts">
        {shells.map(({ shell, allowed, reason }) => (
          <li key={shell}>
            <strong>{shell.toUpperCase()}</strong>
            <Status tone={allowed ? 'good' : 'plain'}>{allowed ? 'Allowed' : 'Hidden'}</Status>
            <span className="muted">{reason}</span>
          </li>
        ))}
      </ul>
    </>
  );
}
