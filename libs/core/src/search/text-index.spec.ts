import { TextIndex } from './text-index.js';

test('a text with a rare word is found, however many others have the common one', () => {
  const index = new TextIndex();
  for (let n = 0; n < 2050; n++) index.add({ id: `${n}`, name: '', details: 'order' });
  index.add({ id: 'rare', name: '', details: 'order refund' });
  const matches = index.rank('orders to refund');
  expect([matches[0].id, matches.length]).toEqual(['rare', 2000]);
  expect(index.rank('order', (id) => id === '2049')).toMatchObject([{ id: '2049' }]);
});

test("a rarer synonym does not keep the query's own word from choosing the candidates", () => {
  const copies = (name, length) => Array.from({ length }, (_, n) => ({ id: `${name} ${n}`, name }));
  const index = new TextIndex();
  index.addAll([...copies('client', 2000), ...copies('customer', 2100)]);
  expect(index.rank('customer')[0].id).toMatch(/^customer/);
});
