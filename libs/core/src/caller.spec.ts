import { authenticatedId, describeOnBehalfOf, qualifiedId, tenantName } from './caller.js';

test('the qualified id of a caller without a tenant is their id, as in data that was stored before tenants', () => {
  expect(qualifiedId({ id: 'key:a' })).toBe('key:a');
});

test('no two pairs of tenant and id share a qualified id', () => {
  const pieces = ['', 'a', '/', '"', '\\', '"/', '/key:', 'key:'];
  const texts = [...new Set(pieces.flatMap((first) => pieces.map((second) => first + second)))];
  const ids = [undefined, ...texts.filter(Boolean)].flatMap((tenant) =>
    texts.flatMap((text) => [`a${text}a`, `"a"/a${text}a`].map((id) => qualifiedId({ tenant, id }))),
  );
  expect(new Set(ids).size).toBe(ids.length);
});

test('each caller behind a gateway has a qualified id of their own, and shares its authenticated id', () => {
  const gateway = { id: 'key:gateway' };
  const ada = { id: 'key:ada' };
  const behind = [ada, gateway, { ...ada, tenant: 'acme' }, { ...ada, onBehalfOf: ada }];
  // Ids that spell out other callers' qualified ids.
  behind.push({ id: qualifiedId(behind[2]) }, { id: qualifiedId(behind[3]) });
  const callers = [gateway, ...behind.map((onBehalfOf) => ({ ...gateway, onBehalfOf }))];
  expect(new Set(callers.map(qualifiedId)).size).toBe(callers.length);
  expect(new Set(callers.map(authenticatedId))).toEqual(new Set(['key:gateway']));
  expect(callers.slice(0, 5).map(describeOnBehalfOf)).toEqual([
    undefined,
    'key:ada',
    'key:gateway',
    '"acme"/key:ada',
    'key:ada for key:ada',
  ]);
});

test("a tenant's name is printable, and has no space at either end", () => {
  const isName = (name) => tenantName.safeParse(name).success;
  expect(['a', 'Acme, Inc.', 'https://a.example/1', '商店'].every(isName)).toBe(true);
  expect(['', ' a', 'a ', 'a\nb', '\ud800', 'a'.repeat(257), 7].filter(isName)).toEqual([]);
});
