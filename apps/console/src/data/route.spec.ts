import fc from 'fast-check';
import { linkTo, routeOf } from './route.js';

test('a link gives back its page, id and filters', () => {
  fc.assert(
    fc.property(fc.uuid(), fc.string({ unit: 'grapheme', minLength: 1 }), (id, caller) => {
      const link = linkTo('tasks', id, { caller, tool: '' });
      expect(routeOf(link)).toEqual({ page: 'tasks', id, query: { caller } });
    }),
    { seed: 1 },
  );
});

test.each(['#/tasks/../approvals/1', '#/tasks/%2e%2e', '#/tasks/1/cancel', '#/tasks/..'])(
  '%s names no task',
  (hash) => {
    expect(routeOf(hash).id).toBeUndefined();
  },
);
