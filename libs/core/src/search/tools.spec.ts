import { searchTools } from './tools.js';

const tools = [
  { name: 'refund', description: 'Gives money back to a customer.' },
  { name: 'find_orders', description: 'Lists orders, and where each parcel is.' },
  { name: 'listIssues', description: 'Reads GitHub.' },
  { name: 'helpdesk', description: 'Opens a ticket with IT.' },
  { name: 'weather', description: '获取城市的天气预报' },
  { name: 'quote', description: 'Prices a policy.', examples: [{ vehicle: 'motorcycle' }] },
  { name: 'locate', description: 'Geocodes.', properties: { zip: { description: 'A postcode.' } } },
  { name: 'do', description: 'Runs it.' },
].map(({ properties, ...tool }) => ({ ...tool, inputSchema: { type: 'object', properties } }));

test.each([
  ['Could you refund a customer for me?', ['refund']],
  ['where is my order', ['find_orders']],
  ['refunded', ['refund']],
  ['reimburse a client', ['refund']],
  ['post code', ['locate']],
  ['policies', ['quote']],
  ['github', ['listIssues']],
  ['issue', ['listIssues', 'helpdesk']],
  ['IT', ['helpdesk']],
  ['parc', ['find_orders']],
  ['custmer', ['refund']],
  ['tickit', ['helpdesk']],
  ['请问北京明天的天气怎么样', ['weather']],
  ['ｍｏｔｏｒｃｙｃｌｅｓ', ['quote']],
  ['postcode', ['locate']],
  ['do', ['do']],
  ['what is it', []],
  ['我的', []],
  ['constructor __proto__ (*', []],
])('%s finds %j', async (query, names) => {
  expect((await searchTools(tools, query)).map(({ name }) => name)).toEqual(names);
});
