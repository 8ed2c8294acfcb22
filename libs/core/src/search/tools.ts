import { LRUCache } from 'lru-cache';
import type { ToolInfo } from '../catalog/tool.js';
import { isObject } from '../json.js';
import { propertiesOf } from '../schema/json/walk.js';
import type { SearchText, TextIndex } from './text-index.js';

export type { Match, SearchText, TextIndex } from './text-index.js';

/** Only a process that is asked to search loads the library. */
export const loadTextIndex = () => import('./text-index.js');

const MAX_INDEXED_TOOLS = 50_000;
const MAX_QUERY_LENGTH = 1000;

/** Each list has its own index, so that not even the ranking reveals tools outside it. */
const indexes = new LRUCache<readonly ToolInfo[], TextIndex>({
  maxSize: MAX_INDEXED_TOOLS,
  sizeCalculation: (_index, tools) => Math.min(tools.length + 1, MAX_INDEXED_TOOLS),
});

/**
 * The tools that match some words or a sentence, the best first. The index is built once for each array, so pass the
 * same one every time, and filter the result.
 *
 * @example
 * ```ts
 * const found = await searchTools(request.gateway.view.tools, 'where is my order');
 * return json(found.slice(0, 3).map(({ name }) => name));
 * ```
 */
export async function searchTools(tools: readonly ToolInfo[], query: string): Promise<ToolInfo[]> {
  const { TextIndex } = await loadTextIndex();
  let index = indexes.get(tools);
  if (!index) {
    index = new TextIndex();
    index.addAll(tools.map(textOf));
    indexes.set(tools, index);
  }
  const named = tools.filter(({ name }) => name === query.trim());
  const ranked = index.rank(query.slice(0, MAX_QUERY_LENGTH)).flatMap(({ id }) => tools[Number(id)] ?? []);
  return [...new Set([...named, ...ranked])];
}

function textOf({ name, title = '', description, inputSchema, examples }: ToolInfo, at: number): SearchText {
  const fields = Object.entries(propertiesOf(inputSchema)).flatMap(([field, schema]) => [
    field,
    isObject(schema) ? schema.description : undefined,
  ]);
  const details = [...fields.filter((one) => typeof one === 'string'), ...wordsInExamples(examples)];
  return {
    id: String(at),
    name: `${name} ${title}`,
    description,
    details: details.join(' '),
  };
}

/** An example is a message in words, or an input, of which only the texts say what it is about. */
export function wordsInExamples(examples: readonly (string | object)[] = []): string[] {
  return examples
    .flatMap<unknown>((example) => (typeof example === 'string' ? example : Object.values(example)))
    .filter((value) => typeof value === 'string');
}
