import fc from 'fast-check';
import { Secrets } from './secrets.js';

test('a sealed value opens for its purpose alone, and not once any character is changed', () => {
  const secrets = new Secrets(['first']);
  const check = (value, place, character) => {
    const sealed = secrets.seal('a', value);
    const at = place % sealed.length;
    const altered = sealed.slice(0, at) + character + sealed.slice(at + 1);
    expect(JSON.stringify(secrets.open('a', sealed))).toBe(JSON.stringify(value));
    expect(secrets.open('b', sealed)).toBeUndefined();
    if (altered !== sealed) expect(secrets.open('a', altered)).toBeUndefined();
  };
  fc.assert(fc.property(fc.jsonValue(), fc.nat(), fc.string({ maxLength: 1 }), check), { seed: 1 });
});

test('an older secret opens what it sealed until it is dropped, and the newest one seals', () => {
  const [old, both, newest] = [['old'], ['new', 'old'], ['new']].map((list) => new Secrets(list));
  expect([both, newest].map((secrets) => secrets.open('a', old.seal('a', 1)))).toEqual([1, undefined]);
  expect(newest.open('a', both.seal('a', 2))).toBe(2);
});
