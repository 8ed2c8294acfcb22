import { linkTo, type Query } from '../data/route.js';

/** The ways on from a page of a listing that the server pages by cursor. */
export function Pager({ page, query, next }: { page: string; query: Query; next?: string }) {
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
