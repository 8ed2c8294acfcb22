import { InFlight } from './in-flight.js';

test('each thing is found under its own number until it is removed, and no number is used again', () => {
  const open = new InFlight();
  const [a, b] = [open.add('a'), open.add('b')];
  expect([open.remove(a), open.remove(a), open.get(a), open.get(b)]).toEqual([
    'a',
    undefined,
    undefined,
    'b',
  ]);
  const c = open.add('c');
  expect([open.size, [...open.ids()], [...open.values()], c === a]).toEqual([2, [b, c], ['b', 'c'], false]);
});
