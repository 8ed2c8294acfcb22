import type { HeldCall } from '#tasks';
import { JsonCode } from '../parts/code.js';
import { Facts } from '../parts/facts.js';
import { Name } from '../parts/name.js';
import { Time } from '../parts/time.js';

export function HeldDetails({ call, whole }: { call: HeldCall; whole?: boolean }) {
  return (
    <div className="held stack">
      <Facts
        of={{
          Caller: <Name>{call.caller}</Name>,
          Asked: <Time at={call.requested_at} />,
          Expires: <Time at={call.expires_at} />,
          'Approved so far by': call.approved_by.length > 0 && <Name>{call.approved_by.join(', ')}</Name>,
        }}
      />
      <JsonCode label="Input" value={call.input} whole={whole} />
    </div>
  );
}
