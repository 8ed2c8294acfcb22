import { isAskedBy } from './approvals.js';

test.each([
  ['key:support', true],
  ['jwt:corp/ada', true],
  ['jwt:corp/bob', false],
  ['key:front', false],
])('a call through two gateways is the own call of %s: %s', (id, isOwn) => {
  const caller = { id: 'key:support', onBehalfOf: { id: 'key:front', onBehalfOf: { id: 'jwt:corp/ada' } } };
  expect(isAskedBy(caller, { id })).toBe(isOwn);
});
