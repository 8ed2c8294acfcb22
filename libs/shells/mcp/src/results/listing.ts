import { z } from 'zod';
import { perView, type ToolInfo, type View } from 'tercet/shell';
import { method, Page, type Method } from '../method.js';
import { CODES, McpError } from '../protocol.js';
import { cacheHint, type Service } from '../service.js';

export interface Listing<Entry> {
  /** The member of the result that holds the page. */
  readonly member: string;
  readonly entries: (view: View) => readonly Entry[];
  readonly describe: (entry: Entry) => object;
}

const params = z.object({ cursor: z.string().optional() });

/** A list method. Each page is encoded once for a view, and a cursor is the name that its page starts with. */
export function listing<Entry extends Pick<ToolInfo, 'name'>>(
  { settings }: Service,
  { member, entries, describe }: Listing<Entry>,
): Method {
  const { pageSize, cacheFor } = settings;
  const hint = `,${JSON.stringify(cacheHint(cacheFor)).slice(1, -1)}`;

  const pagesOf = perView((view) => {
    const all = entries(view);
    const pages = new Map<string | undefined, Buffer>();
    for (let start = 0; start === 0 || start < all.length; start += pageSize) {
      const page = {
        [member]: all.slice(start, start + pageSize).map(describe),
        nextCursor: all[start + pageSize]?.name,
      };
      pages.set(start === 0 ? undefined : all[start]?.name, Buffer.from(JSON.stringify(page).slice(0, -1)));
    }
    return pages;
  });

  return method({
    params,
    answer({ cursor }, { gateway, modern }) {
      // Some clients ask for the first page with an empty cursor.
      const page = pagesOf(gateway.view).get(cursor === '' ? undefined : cursor);
      if (page) return new Page(page, modern ? hint : '');
      throw new McpError(
        CODES.invalidParams,
        'The cursor is not valid, or the list has changed. List again without one.',
      );
    },
  });
}
