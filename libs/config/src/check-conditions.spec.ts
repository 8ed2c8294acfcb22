import { writeFileSync } from 'node:fs';
import { z } from 'zod';
import { Catalog, defineTool, loadConditions, toEntry } from '#core';
import { temporaryFiles } from '#store/fixtures';
import { Configuration } from './configuration.js';
import { crossCheck } from './cross-check.js';
import { fileSource } from './source.js';

const newFile = temporaryFiles();
const entry = (name, fields) =>
  toEntry(defineTool({ name, description: name, input: z.object(fields) }, () => null));
const TOOLS = [entry('refund', { cents: z.int() }), entry('report', {})];

/** The first rule is on line 3. Tools whose names start with `crm_` have yet to come. */
async function problem(...rules) {
  const file = newFile();
  const keys = 'auth: { apiKeys: [{ id: bot, key: secret, groups: [a], claims: { region: eu } }] }';
  writeFileSync(file, [keys, 'expose:', ...rules.map((rule) => `  - { ${rule} }`)].join('\n'));
  try {
    const configuration = new Configuration(fileSource(file));
    await loadConditions(configuration.settings.expose);
    const catalog = new Catalog();
    catalog.mayComeLater = (pattern) => pattern.startsWith('crm_');
    catalog.mount('tools', TOOLS);
    crossCheck(configuration, catalog);
  } catch (error) {
    return error.message.replaceAll(`${file}:`, 'line ');
  }
}

const REFUND = 'tools: [refund], to: [group:a]';
const SMALL = 'when: input.cents < 5';

test.each([
  [
    `${REFUND}, when: input.cent < 5`,
    'line 3: this condition does not fit the input of "refund": there is no field input.cent. Did you mean "cents"?',
  ],
  [`tools: [re*], to: [group:a], ${SMALL}`, 'line 3: this condition does not fit the input of "report"'],
  [
    'tools: [crm_*], to: [group:a], when: caler.id == input.owner',
    'line 3: in this condition, unknown variable: caler.',
  ],
  [
    `${REFUND}, when: '!has(caller.claims.regoin)'`,
    'line 3: this condition reads the claim "regoin", which no credential gives. Did you mean "region"?',
  ],
  [
    `${REFUND}, when: '"contractor" in caller.claims'`,
    'the claim "contractor", which no credential gives. List it',
  ],
  [`${REFUND}, when: 'caller.claims["x-y"] == caller.claims.region'`, 'the claim "x-y"'],
  [`${REFUND}, when: null`, 'line 3: expose[0].when: expected string'],
  [`${REFUND}, when: " "`, 'line 3: expose[0].when: expected a condition'],
  [`${REFUND}, message: No.`, 'line 3: expose[0].message: only a rule with "when" has a message.'],
  [`${REFUND}, rateLimit: 5/y`, 'line 3: expose[0].rateLimit: expected a rate such as'],
  [`${REFUND}, rateLimit: { rate: 5/y }`, 'line 3: expose[0].rateLimit.rate: expected a rate such as'],
  [`${REFUND}, rateLimit: { rate: 5/d, per: team }`, 'per: caller, tenant or rule'],
  [`${REFUND}, rateLimit: { rate: 5/d, per: null }`, 'per: caller, tenant or rule'],
  [
    `${REFUND}, rateLimit: { rate: 5/d, pre: rule }`,
    'unknown key "pre" in expose[0].rateLimit. Did you mean "per"?',
  ],
])('{ %s } stops the start', async (rule, message) => {
  expect(await problem(rule)).toContain(message);
});

test.each([
  [`${REFUND}, ${SMALL}`, REFUND],
  [`${REFUND}, ${SMALL}`, 'tools: ["*"], to: [anyone], approvers: [group:f]'],
  [`${REFUND}, ${SMALL}, approvers: [group:f]`, `${REFUND}, approvers: [group:f]`],
  [`tools: [refund], to: [key:bot], ${SMALL}`, REFUND],
  [`tools: [crm_*], to: [group:a], ${SMALL}`, 'tools: ["*"], to: [group:a]'],
])('the condition of { %s } is pointless beside { %s }', async (...rules) => {
  expect(await problem(...rules)).toMatch(/^line 3: this condition changes nothing, .* at line 4\./);
});

test.each([
  [`${REFUND}, ${SMALL}, approvers: [group:f]`, REFUND],
  [`${REFUND}, ${SMALL}, rateLimit: 1/d`, REFUND],
  [`${REFUND}, ${SMALL}`, `${REFUND}, via: [mcp]`],
  [`tools: [refund], to: [group:a, group:b], ${SMALL}`, REFUND],
  ['tools: [re*], to: [group:a], when: has(caller.tenant)', REFUND],
  [`tools: [crm_*], to: [group:a], ${SMALL}`, 'tools: [crm_find], to: [group:a]'],
])('that of { %s } is not beside { %s }', async (...rules) => {
  expect(await problem(...rules)).toBeUndefined();
});
