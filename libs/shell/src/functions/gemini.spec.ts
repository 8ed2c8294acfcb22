import { ToolResult } from '#core';
import { gemini } from './gemini.js';

test.each([
  [{ items: [{ $ref: '#/a' }] }, '{"items":[{"$ref":"#/a"}]}'],
  [{ name: '$ref' }, { name: '$ref' }],
])('the result %j goes to Gemini as %j', (value, output) => {
  const [{ parts }] = gemini.toMessages([{ call: { name: 'it' }, result: ToolResult.from(value) }]);
  expect(parts[0].functionResponse.response).toEqual({ output });
});
