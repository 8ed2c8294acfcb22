import MiniSearch from 'minisearch';
import { termsOf } from './terms.js';

/** The text of something that can be found. A word counts for most in `name`, and for least in `details`. */
export interface SearchText {
  readonly id: string;
  readonly name: string;
  readonly description?: string;
  readonly details?: string;
}

export interface Match {
  readonly id: string;
  readonly score: number;
}

const BOOST = { name: 2, description: 1, details: 0.5 };

/** Ranked search over texts in memory. It allows for plurals, filler words, unfinished words and typing errors. */
export class TextIndex extends MiniSearch<SearchText> {
  constructor() {
    super({ fields: Object.keys(BOOST), tokenize: termsOf, processTerm: (term) => term });
  }

  /** The best match first. */
  rank(query: string): Match[] {
    const isUnknown = (term: string) => !this._index.has(term);
    return this.search(query, {
      boost: BOOST,
      prefix: (term) => term.length > 2,
      fuzzy: (term) => (term.length > 4 && isUnknown(term) ? 0.2 : false),
    });
  }
}
