import { z } from 'zod';
import { perView, type ToolInfo, type View } from 'tercet/shell';
import { ChunkedResult, defineMethod, type Method } from '../method.js';
import { ERROR_CODES, McpError } from '../protocol.js';
import { cacheHint } from '../server.js';
import type { McpSettings } from '../settings.js';

export interface ListOptions<Entry> {
  /** The member of the result that holds the page. */
  readonly member: string;
  readonly entries: (view: View) => readonly Entry[];
  readonly describe: (entry: Entry) => object;
}

const params = z.object({ cursor: z.string().optional() });

/** A paged list method. Each page is encoded once for a view, and its cursor is the name of its first entry. */
export function listMethod<Entry extends Pick<ToolInfo, 'name'>>(
  { pageSize, cacheFor }: McpSettings,
  { member, entries, describe }: ListOptions<Entry>,
): Method {
  const cacheMembers = `,${JSON.stringify(cacheHint(cacheFor)).slice(1, -1)}`;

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

  return defineMethod({
    params,
    handle({ cursor }, { gateway, modern }) {
      // Some clients ask for the first page with an empty cursor.
      const page = pagesOf(gateway.view).get(cursor === '' ? undefined : cursor);
      if (page) return new ChunkedResult(modern ? [page, cacheMembers] : [page]);
      throw new McpError(
        ERROR_CODES.invalidParams,
        'The cursor is not valid, or the list has changed. List again without one.',
      );
    },
  });
}
