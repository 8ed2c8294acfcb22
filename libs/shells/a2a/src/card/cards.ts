import { Document, isAnonymous, json, perView, quote, TercetError, viewToDescribe } from 'tercet/shell';
import type { Reply, Route, ShellRequest, Site, View } from 'tercet/shell';
import type { Options } from '../options.js';
import type { Scope } from '../scope.js';
import { findSkill, skillsOf } from '../skills.js';
import { versionOf } from '../wire/version.js';
import { cardOf, type CardVersion } from './card.js';
import { hasSchemes } from './security.js';
import type { Signer } from './signer.js';

const KEY_SET_PATH = '/a2a/jwks.json';

/** Clients look under the host or under the endpoint, and those of the first release look for `agent.json`. */
const CARD_PATHS = ['', '/a2a', '/a2a/skills/:skill'].flatMap((base) => [
  `${base}/.well-known/agent-card.json`,
  `${base}/.well-known/agent.json`,
]);

interface Made {
  readonly card: object;
  readonly document: Document;
}

/** The cards of every view, each made once. */
export class Cards {
  private readonly madeFor = perView(() => new Map<string, Promise<Made>>());

  private constructor(
    private readonly site: Site,
    private readonly options: Options,
    private readonly signer?: Signer,
  ) {}

  static async open(site: Site, options: Options): Promise<Cards> {
    if (!options.signCard) return new Cards(site, options);
    const { Signer } = await import('./signer.js');
    return new Cards(site, options, new Signer(site.secrets, site.publicUrl + KEY_SET_PATH));
  }

  get routes(): Route[] {
    const { signer } = this;
    const get = (path: string, handle: Route['handle']): Route => ({
      method: 'GET',
      path,
      public: true,
      handle,
    });
    return [
      ...[...CARD_PATHS, '/a2a/skills/:skill'].map((path) => get(path, (request) => this.serve(request))),
      ...(signer ? [get(KEY_SET_PATH, async () => json(await signer.keySet()))] : []),
    ];
  }

  /** The card that names what this caller may use. */
  async extended({ gateway, skill }: Scope, version: CardVersion): Promise<object> {
    if (!hasSchemes(this.site.security)) {
      throw new TercetError('unsupported', 'This agent takes no credentials, so it has no extended card.');
    }
    if (isAnonymous(gateway.caller)) {
      throw new TercetError(
        'unauthenticated',
        'The extended card needs credentials. The public card says which.',
      );
    }
    return (await this.made(gateway.view, version, skill)).card;
  }

  private async serve(request: ShellRequest): Promise<Reply> {
    const { gateway, params } = request;
    const view = viewToDescribe(this.site, gateway);
    // A client of any later version can read from the 1.0 card which versions there are.
    const version = (versionOf(request) ?? '0.3').startsWith('0.') ? '0.3' : '1.0';
    return (await this.made(view, version, params.skill)).document.reply(request, ['A2A-Version']);
  }

  private made(view: View, version: CardVersion, skill: string | undefined): Promise<Made> {
    const sole = skill === undefined ? undefined : findSkill(view, skill);
    if (skill !== undefined && !sole)
      throw new TercetError('not_found', `There is no skill ${quote(skill)}.`);

    const cache = this.madeFor(view);
    // The credentials that are accepted can change while the view stays.
    const key = JSON.stringify([version, skill, this.site.security]);
    let made = cache.get(key);
    if (!made) {
      const card = cardOf(this.site, this.options, { skills: sole ? [sole] : skillsOf(view), sole }, version);
      const signed = Promise.resolve(this.signer?.sign(card, version) ?? card);
      cache.set(key, (made = signed.then((card) => ({ card, document: new Document(card) }))));
    }
    return made;
  }
}
