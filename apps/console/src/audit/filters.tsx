import { useState } from 'react';
import { FilterInput } from '../components/inputs.js';
import { dateAndTime } from '../data/format.js';
import { updateQuery, type Query } from '../data/route.js';
import { OUTCOMES } from './outcomes.js';

export function AuditFilters({ query, seesTenants }: { query: Query; seesTenants: boolean }) {
  return (
    <div className="row audit-filters" role="search">
      <Period {...query} />
      <select
        aria-label="Outcome"
        value={query.outcome ?? ''}
        onChange={({ target }) => updateQuery({ outcome: target.value })}
      >
        <option value="">Any outcome</option>
        {Object.keys(OUTCOMES).map((outcome) => (
          <option key={outcome}>{outcome}</option>
        ))}
      </select>
      <FilterInput query={query} name="tool" label="Tool" />
      <FilterInput query={query} name="caller" icon="person" label="Caller" />
      {seesTenants && <FilterInput query={query} name="tenant" label="Tenant" />}
      <FilterInput query={query} name="request" label="Request id" />
      <FilterInput query={query} name="task" label="Task id" />
    </div>
  );
}

const PERIODS = new Map([
  ['', 'Any time'],
  ['15m', 'Last 15 minutes'],
  ['1h', 'Last hour'],
  ['24h', 'Last 24 hours'],
  ['7d', 'Last 7 days'],
]);
const CUSTOM = 'custom';

function Period({ since = '', until }: Query) {
  // The two fields must stay while both are empty, or half typed.
  const [wantsCustom, setWantsCustom] = useState(false);
  const isCustom = wantsCustom || until !== undefined || !PERIODS.has(since);

  function choose(period: string) {
    setWantsCustom(period === CUSTOM);
    updateQuery({ since: period === CUSTOM ? undefined : period, until: undefined });
  }

  return (
    <>
      <select
        aria-label="Period"
        value={isCustom ? CUSTOM : since}
        onChange={({ target }) => choose(target.value)}
      >
        {[...PERIODS, [CUSTOM, 'Between…']].map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      {isCustom && (
        <>
          <TimeInput label="From" name="since" value={since} onFocus={() => setWantsCustom(true)} />
          <TimeInput label="Until" name="until" value={until} onFocus={() => setWantsCustom(true)} />
        </>
      )}
    </>
  );
}

interface TimeInputProps {
  label: string;
  name: string;
  value?: string;
  onFocus: () => void;
}

/** It shows local time, and puts UTC in the address, so that a link means the same in every zone. */
function TimeInput({ label, name, value = '', onFocus }: TimeInputProps) {
  const [typed, setTyped] = useState<string>();
  const time = Date.parse(value);
  const applied = Number.isNaN(time) ? '' : dateAndTime(time).replace(' ', 'T').slice(0, 16);

  function change(local: string) {
    setTyped(local);
    updateQuery({ [name]: local && new Date(local).toISOString() });
  }

  return (
    <label className="row muted">
      {label}
      <input
        type="datetime-local"
        max="9999-12-31T00:00"
        value={typed ?? applied}
        onChange={({ target }) => change(target.value)}
        onFocus={onFocus}
        onBlur={() => setTyped(undefined)}
      />
    </label>
  );
}
