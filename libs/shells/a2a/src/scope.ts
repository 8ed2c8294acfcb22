import type { Gateway, ShellRequest, Site } from 'tercet/shell';
import type { Cards } from './card/cards.js';
import type { Options } from './options.js';

/** What every request to this shell shares. */
export interface Agent {
  readonly site: Site;
  readonly options: Options;
  readonly cards: Cards;
}

/** All that an operation needs to serve one request. */
export interface Scope extends Agent {
  readonly request: ShellRequest;
  readonly gateway: Gateway;
  /** The skill whose own URL the request came to. */
  readonly skill?: string;
}

export function scopeOf({ site, options, cards }: Agent, request: ShellRequest): Scope {
  return { site, options, cards, request, gateway: request.gateway, skill: request.params.skill };
}
