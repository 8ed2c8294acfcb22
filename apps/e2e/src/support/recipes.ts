import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { openIssuer } from './issuer.js';

/** An issuer on loopback, whose `settings` are those under a heading of docs/reference/issuers.md but for the issuer's origin. */
export async function openRecipe(heading) {
  const page = readFileSync(new URL('../../../../docs/reference/issuers.md', import.meta.url), 'utf8');
  const [, yaml] = /```yaml\n([^]*?)```/.exec(page.split(`\n## ${heading}\n`)[1]);
  const [recipe] = parse(yaml.replace(/\$\{\w+\}/g, 'a-client-secret')).auth.jwt;
  const path = recipe.issuer.replace(/^https:\/\/[^/]+/, '').replace(/[<> ]/g, '');
  const at = `${path.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const issuer = await openIssuer({ path, at });
  return Object.assign(issuer, { settings: { ...recipe, issuer: issuer.url } });
}
