import { useState, type ReactNode } from 'react';
import { count } from '../data/format.js';
import { linkTo, type Query } from '../data/route.js';
import { EmptyState } from './async-content.js';

export interface Column<Row> {
  readonly title: string;
  /** Classes of table.css: `numeric` aligns right, `fit` shrinks to its content, `wide-only` is hidden on a phone and `widest-only` on a tablet too. */
  readonly layout?: string;
  readonly cell: (row: Row) => ReactNode;
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  keyOf: (row: Row, index: number) => string | number;
}

export function Table<Row>({ label, columns, rows, keyOf }: TableProps<Row>) {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, layout }) => (
            <th key={title} scope="col" className={layout}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row, index)}>
            {columns.map(({ title, layout, cell }) => (
              <td key={title} className={layout}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface ListingPageProps {
  page: string;
  query: Query;
  next?: string;
  /** What to say if the whole listing is empty. `false` if this page has rows. */
  empty: ReactNode;
  children: ReactNode;
}

/** A page of a listing that the server pages by cursor. The server may stop looking early, so an empty page says nothing of the others. */
export function ListingPage({ empty, children, ...position }: ListingPageProps) {
  const { query, next } = position;
  function nothingHere() {
    if (next) {
      return (
        <EmptyState icon="search" title="None found so far">
          The server has looked through only a part. Go to the next page for the rest.
        </EmptyState>
      );
    }
    if (!query.cursor) return empty;
    return (
      <EmptyState icon="search" title="No more">
        There are none after the pages before this one.
      </EmptyState>
    );
  }
  return (
    <>
      {empty ? nothingHere() : children}
      <Pager {...position} />
    </>
  );
}

function Pager({ page, query, next }: Pick<ListingPageProps, 'page' | 'query' | 'next'>) {
  const link = (label: string, cursor?: string) => (
    <a className="button" href={linkTo(page, undefined, { ...query, cursor })} onClick={() => scrollTo(0, 0)}>
      {label}
    </a>
  );
  if (!query.cursor && !next) return null;
  return (
    <div className="pager">
      {query.cursor && link('First page')}
      {next && link('Next page', next)}
    </div>
  );
}

const SHOW_MORE_STEP = 100;

/** Renders the start of a long list, with a button that shows more. */
export function ShowMore<T>({ all, children }: { all: readonly T[]; children: (shown: T[]) => ReactNode }) {
  const [limit, setLimit] = useState(SHOW_MORE_STEP);
  return (
    <>
      {children(all.slice(0, limit))}
      {all.length > limit && (
        <div className="pager">
          <span className="muted">
            {count(limit)} of {count(all.length)}
          </span>
          <button onClick={() => setLimit(limit + SHOW_MORE_STEP)}>Show more</button>
        </div>
      )}
    </>
  );
}
