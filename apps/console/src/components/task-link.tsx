import { linkTo, useRoute } from '../data/route.js';

/** The start of an id, by which people tell tasks apart and search for them. */
export const shortId = (id: string) => id.slice(0, 8);

/** From one task to another it passes the listing's filters on, for the way back. */
export function TaskLink({ id }: { id: string }) {
  const { page, query } = useRoute();
  return (
    <a className="name" href={linkTo('tasks', id, page === 'tasks' ? query : {})}>
      {shortId(id)}
    </a>
  );
}
