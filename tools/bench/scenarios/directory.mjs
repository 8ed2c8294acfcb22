import { directoryRanking, directorySearch } from '../measures/directory.mjs';
import { tercet } from '../servers/tercet.mjs';
import { row } from './row.mjs';

const STORES = Object.entries({ SQLite: 'sqlite', Redis: 'redis' });

export const directory = {
  'directory-search': {
    about: 'A ranked search of the directory, for a page of 20',
    measure: directorySearch,
    groups: [10_000, 100_000].flatMap((entries) =>
      STORES.map(([name, store]) => [
        row(tercet, undefined, `${entries.toLocaleString('en')} entries, ${name}`, { store, entries }),
      ]),
    ),
    optIn: true,
  },
  'directory-ranking': {
    about: 'Where the right one of 500 entries is, for model-labelled queries',
    measure: directoryRanking,
    groups: [
      [
        row(tercet, undefined, '150 that it was tuned on', { queries: 'tuning' }),
        row(tercet, undefined, '50 held out', { queries: 'heldOut' }),
        row(tercet, undefined, '400 written independently', { queries: 'independent' }),
      ],
    ],
  },
};
