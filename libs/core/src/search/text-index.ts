import MiniSearch from 'minisearch';
import { synonymsOf } from './synonyms.js';
import { compoundsOf, isWeak, termsOf } from './terms.js';

/** The text of something that can be found. */
export interface SearchText {
  readonly id: string;
  /** With its title or its tags. */
  readonly name: string;
  readonly description?: string;
  /** What says less about it, such as its fields and its examples. */
  readonly details?: string;
  /** What it shares with others, such as the description of its agent. */
  readonly context?: string;
}

export interface Match {
  readonly id: string;
  readonly score: number;
}

/** A term of the index that a query looks for, and how many texts have it. */
interface WantedTerm {
  readonly term: string;
  readonly weight: number;
  readonly count: number;
}

/** https://en.wikipedia.org/wiki/Okapi_BM25. `k` is twice the usual, as a word of a description counts twice. */
const BM25 = { k: 2.4, b: 0.75, d: 0 };
/** For a weak word, a synonym, and a guess at what an unknown one was meant to be. */
const LOW_WEIGHT = 0.4;

const CONTEXT_WEIGHT = 0.25;
const MAX_GUESSES = 25;
/** How many letters of a word a stem may lack. */
const MAX_SUFFIX = 3;

/** The library scores every text that has any of the words, which takes too long for the commonest in a large index. */
const MIN_CANDIDATES = 2000;
const CANDIDATE_SHARE = 0.05;
const OCCURRENCES_PER_CANDIDATE = 5;

/** Ranked search over texts in memory. It allows for plurals, filler words, common synonyms, unfinished words and typing errors. */
export class TextIndex extends MiniSearch<SearchText> {
  constructor() {
    super({
      fields: ['own', 'context'],
      extractField: (text, field) => {
        if (field === 'id') return text.id;
        return (field === 'own' ? weightedTerms(text) : termsOf(text.context ?? '')).join(' ');
      },
      tokenize: (terms) => terms.split(' '),
      processTerm: (term) => term,
    });
  }

  /**
   * The best match first, and equals by id. The rarest words choose the candidates, and the commonest may be left out.
   * @param accept Narrows the search to some ids.
   */
  rank(query: string, accept: (id: string) => boolean = () => true): Match[] {
    const wanted = this.wantedBy(query);
    const maxCandidates = Math.max(MIN_CANDIDATES, this.documentCount * CANDIDATE_SHARE);
    let occurrences = 0;
    // Dividing by the weight keeps synonyms and guesses from crowding out the query's own words.
    const terms = wanted
      .sort((a, b) => a.count / a.weight - b.count / b.weight)
      .filter(
        ({ count }, at) => (occurrences += count) <= maxCandidates * OCCURRENCES_PER_CANDIDATE || at === 0,
      );
    const candidates = new Set<string>();
    const found = this.search(query, {
      tokenize: () => terms.map(({ term }) => term),
      bm25: BM25,
      boost: { context: CONTEXT_WEIGHT },
      boostTerm: (_term, at) => terms[at]?.weight ?? 1,
      boostDocument: (id: string) => {
        if (candidates.size < maxCandidates && accept(id)) candidates.add(id);
        return Number(candidates.has(id));
      },
    });
    // The library multiplies a score by the number of words that match, with which two common ones beat a telling one.
    return found
      .map(({ id, score, queryTerms }) => ({ id: id as string, score: score / queryTerms.length }))
      .sort((a, b) => b.score - a.score || (a.id < b.id ? -1 : 1));
  }

  private wantedBy(query: string): WantedTerm[] {
    const isIndexed = (term: string) => this._index.has(term);
    const own = [...new Set([...termsOf(query), ...compoundsOf(query).filter(isIndexed)])];
    const related = own.flatMap(synonymsOf).filter((term) => isIndexed(term) && !own.includes(term));
    return [...own.flatMap((term) => this.termsFor(term)), ...this.weighted(new Set(related), LOW_WEIGHT)];
  }

  /** The term itself if any text has it. Otherwise those that it may be the start of, or else a misspelling of. */
  private termsFor(term: string): WantedTerm[] {
    if (this._index.has(term)) return this.weighted([term], isWeak(term) ? LOW_WEIGHT : 1);
    const completions = term.length > 2 ? this.weighted(this._index.atPrefix(term).keys(), LOW_WEIGHT) : [];
    if (completions.length > 0) return completions;
    // A misspelt word may have kept an ending that the stemmer takes off the right one: "custmer", but "custom".
    for (let length = term.length; length > 4 && length >= term.length - MAX_SUFFIX; length--) {
      const near = this._index.fuzzyGet(term.slice(0, length), 1);
      if (near.size > 0) return this.weighted(near.keys(), LOW_WEIGHT);
    }
    return [];
  }

  private weighted(terms: Iterable<string>, weight: number): WantedTerm[] {
    return [...terms].slice(0, MAX_GUESSES).map((term) => ({ term, weight, count: this.countOf(term) }));
  }

  private countOf(term: string): number {
    return [...(this._index.get(term)?.values() ?? [])].reduce((sum, { size }) => sum + size, 0);
  }
}

/**
 * Weighs the parts of a text by repeating their terms, as BM25F does. With a field for each, the library would take a
 * common word for a rare one in the field where it is seldom.
 */
function weightedTerms({ name, description = '', details = '' }: SearchText): string[] {
  const [inName, inDescription] = [termsOf(name), termsOf(description)];
  return [inName, inName, inName, inDescription, inDescription, termsOf(details)].flat();
}
