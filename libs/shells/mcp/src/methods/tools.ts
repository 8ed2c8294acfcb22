import { z } from 'zod';
import { checked, hasCode, type JsonObject, type View } from 'tercet/shell';
import { Conversation, retryParams } from '../calls/conversation.js';
import { callInput, SEARCH_TOOLS, searchInput, ToolSearch } from '../catalog/search.js';
import { object } from '../envelope.js';
import { method, type Methods, type Result } from '../method.js';
import { listing } from '../results/listing.js';
import { needsTasksExtension, taskHead } from '../results/tasks.js';
import { describeTool, encodeResult, errorResult, handleResult, structuredResult } from '../results/tools.js';
import type { Service } from '../service.js';
import { cancelable } from '../sessions/cancellation.js';
import { checkParamHeaders } from '../transport/param-headers.js';
import type { Turn } from '../turn.js';

const params = z.object({ name: z.string(), arguments: object.optional(), ...retryParams });

type Params = z.output<typeof params>;

export function toolMethods(service: Service): Methods {
  const { search } = service.settings;
  const index = new ToolSearch();
  const isSearched = (view: View) =>
    search !== false && view.tools.length > (search === true ? 0 : search.above);

  async function call(given: Params, view: View, turn: Turn): Promise<Result> {
    const { name, arguments: input } = given;
    const tool = view.find(name);
    if (tool?.slow === 'required' && !turn.hasTasksExtension) throw needsTasksExtension(`The tool "${name}"`);

    const ended = await new Conversation(service, turn, { tool: name, input }).conclude(given);
    switch (ended.type) {
      case 'result':
        return encodeResult(ended.result, tool, turn.version);
      case 'failure':
        return errorResult(ended.error);
      case 'questions':
        return ended.result;
      case 'task':
        // The SDK gives every result of this method a `content`, and the two paths must agree.
        return turn.hasTasksExtension && !ended.task.questions
          ? { resultType: 'task', content: [], ...taskHead(service, ended.task) }
          : handleResult(ended.task);
    }
  }

  async function find(input: JsonObject | undefined, view: View): Promise<Result> {
    const found = await index.find(view, checked(searchInput, input, 'input for "tool_search"'));
    const tools = found.map(({ name, description, inputSchema, effect }) => ({
      name,
      description,
      effect,
      inputSchema,
    }));
    return structuredResult({ tools });
  }

  async function answer(given: Params, turn: Turn): Promise<Result> {
    const { name, arguments: input } = given;
    const { view } = turn.gateway;
    const isStandIn = isSearched(view) && SEARCH_TOOLS.some((tool) => tool.name === name);
    try {
      if (isStandIn && name === 'tool_search') return await find(input, view);
      if (isStandIn)
        return await call(
          { ...given, arguments: undefined, ...checked(callInput, input, 'input for "tool_call"') },
          view,
          turn,
        );
      const tool = turn.modern && view.find(name);
      if (tool && turn.line.headers) checkParamHeaders(tool, input, turn.line.headers);
      return await call(given, view, turn);
    } catch (error) {
      // A model sees a result, and may never see an error. Through `tool_call` the name is its argument too.
      if (hasCode(error, 'invalid_input') || (isStandIn && hasCode(error, 'unknown_tool')))
        return errorResult(error);
      throw error;
    }
  }

  return {
    'tools/list': listing(service, {
      member: 'tools',
      entries: (view) => (isSearched(view) ? SEARCH_TOOLS : view.tools),
      describe: describeTool,
    }),
    'tools/call': cancelable(service, method({ params, answer })),
  };
}
