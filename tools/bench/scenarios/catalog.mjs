import { catalogPages } from '../measures/catalog.mjs';
import { tercet } from '../servers/tercet.mjs';
import { row } from './row.mjs';

export const catalog = {
  catalog: {
    about: "The requests of the console's catalog, with 10,000 tools",
    measure: catalogPages,
    setup: { tools: 10_000 },
    groups: [
      [
        row(tercet, undefined, 'one rule'),
        row(tercet, undefined, '10,000 rules and keys', { rules: 10_000, keys: 10_000 }),
      ],
    ],
    optIn: true,
  },
};
