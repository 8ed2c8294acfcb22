import fc from 'fast-check';
import { copyJson } from './json.js';

const objectsIn = (value) =>
  typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(objectsIn)] : [];

test('a copy reads the same and shares no object with its original, whatever the keys', () => {
  const text = fc.oneof(fc.json(), fc.constant('{"__proto__":{"a":[{}]},"constructor":{}}'));
  fc.assert(
    fc.property(text, (json) => {
      const original = JSON.parse(json);
      const copy = copyJson(original);
      expect(JSON.stringify(copy)).toBe(JSON.stringify(original));
      expect(objectsIn(copy).filter((part) => objectsIn(original).includes(part))).toEqual([]);
    }),
    { seed: 1 },
  );
});
