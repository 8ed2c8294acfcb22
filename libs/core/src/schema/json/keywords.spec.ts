import fc from 'fast-check';
import { Validator } from './validator.js';

test('a length is counted in characters, as JSON Schema says', () => {
  const validator = new Validator({ type: 'string', minLength: 3, maxLength: 5 });
  const text = fc.string({ unit: fc.constantFrom('a', '😀', '\ud83d'), maxLength: 12, size: 'max' });
  fc.assert(
    fc.property(text, (given) => {
      const { length } = [...given];
      expect(validator.issuesIn(given) === undefined).toBe(length >= 3 && length <= 5);
    }),
    { seed: 1, numRuns: 500 },
  );
});
