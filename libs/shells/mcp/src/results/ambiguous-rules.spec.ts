import { withoutAmbiguousRules } from './ambiguous-rules.js';

const url = { type: 'string', format: 'uri' };
const form = (kind, link) => ({ properties: { kind: { const: kind }, link } });

test('the rules go from fields, items and tagged forms, and a field of such a name stays', () => {
  const schemaOf = (link) => ({
    properties: { format: link, pattern: { items: link } },
    oneOf: [form('page', link), form('file', link)],
  });
  expect(withoutAmbiguousRules(schemaOf(url))).toEqual(schemaOf({ type: 'string' }));
});

test.each([{ not: url }, { if: url, then: false }, { oneOf: [url, { type: 'string', pattern: '^\\d+$' }] }])(
  'they stay where a valid result would be refused without them: %j',
  (schema) => expect(withoutAmbiguousRules(schema)).toEqual(schema),
);
