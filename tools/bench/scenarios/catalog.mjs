import { catalogPages } from '../measures/catalog.mjs';
import { tercet } from '../servers/tercet.mjs';
import { row } from './row.mjs';

const expose = Array.from({ length: 1000 }, (_, index) => ({ tools: ['*'], to: [`group:team-${index}`] }));

export const catalog = {
  catalog: {
    about: "The requests of the console's catalog, with 10,000 tools",
    measure: catalogPages,
    setup: { tools: 10_000 },
    groups: [
      [
        row(tercet, undefined, 'one rule'),
        row(tercet, undefined, '10,000 rules and keys', { rules: 10_000, keys: 10_000 }),
        row(tercet, undefined, '1,000 rules on every tool', { config: { expose } }),
      ],
    ],
    optIn: true,
  },
};
