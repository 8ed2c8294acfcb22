import { z } from 'zod';
import { checked, hasCode, jsonObject, type JsonObject, type ToolInfo, type View } from 'tercet/shell';
import { Conversation, retryParams, type Conclusion } from '../calls/conversation.js';
import { callInput, SEARCH_TOOLS, searchInput, ToolSearch } from '../catalog/search.js';
import { method, type Methods, type Result } from '../method.js';
import { listing } from '../results/listing.js';
import { needsTasksExtension, taskHead } from '../results/tasks.js';
import { describeTool, encodeResult, errorResult, handleResult, structuredResult } from '../results/tools.js';
import type { Service } from '../service.js';
import { cancelable } from '../sessions/cancellation.js';
import { checkParamHeaders } from '../transport/param-headers.js';
import type { Turn } from '../turn.js';

const params = z.object({ name: z.string(), arguments: jsonObject.optional(), ...retryParams });

type Params = z.output<typeof params>;

export function toolMethods(service: Service): Methods {
  const { search } = service.settings;
  const index = new ToolSearch();
  const isSearched = (view: View) =>
    search !== false && view.tools.length > (search === true ? 0 : search.above);

  function resultOf(ended: Conclusion, tool: ToolInfo | undefined, turn: Turn): Result {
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
    const { view } = turn.gateway;
    const isStandIn = isSearched(view) && SEARCH_TOOLS.some((tool) => tool.name === given.name);
    try {
      if (isStandIn && given.name === 'tool_search') return await find(given.arguments, view);
      const { name, arguments: input } = isStandIn
        ? checked(callInput, given.arguments, 'input for "tool_call"')
        : given;
      const tool = view.find(name);
      const { headers } = turn.line;
      if (tool && headers && turn.modern && !isStandIn) checkParamHeaders(tool, input, headers);
      if (tool?.slow === 'required' && !turn.hasTasksExtension)
        throw needsTasksExtension(`The tool "${name}"`);
      return resultOf(
        await new Conversation(service, turn, { tool: name, input }).conclude(given),
        tool,
        turn,
      );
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
