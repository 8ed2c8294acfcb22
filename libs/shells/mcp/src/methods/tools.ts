import { z } from 'zod';
import { handleOf, hasCode, jsonObject, type ToolInfo, type View } from 'tercet/shell';
import { PendingCall, retryParams, type McpOutcome } from '../calls/pending-call.js';
import { findByAppName } from '../catalog/apps.js';
import { parseToolCallInput, runToolSearch, SEARCH_TOOLS } from '../catalog/search.js';
import { defineMethod, type Methods, type Result } from '../method.js';
import { missingTasksExtension } from '../protocol.js';
import type { RequestContext } from '../request-context.js';
import { describeTaskStatus } from '../results/tasks.js';
import { describeTool, encodeResult, errorResult, structuredResult } from '../results/tools.js';
import type { McpSettings } from '../settings.js';
import { checkParamHeaders } from '../transport/param-headers.js';
import { listMethod } from './list.js';

const callParams = z.object({ name: z.string(), arguments: jsonObject.optional(), ...retryParams });

type CallParams = z.output<typeof callParams>;

export function toolMethods(settings: McpSettings): Methods {
  const { search } = settings;
  /** Whether the caller is shown `tool_search` and `tool_call` in place of their tools. */
  const usesSearch = (view: View) =>
    search !== false && view.tools.length > (search === true ? 0 : search.above);

  return {
    'tools/list': listMethod(settings, {
      member: 'tools',
      entries: (view) => (usesSearch(view) ? SEARCH_TOOLS : view.tools),
      describe: describeTool,
    }),

    'tools/call': defineMethod({
      params: callParams,
      handle(params, context) {
        const { view } = context.gateway;
        const isSearchTool = usesSearch(view) && SEARCH_TOOLS.some(({ name }) => name === params.name);
        if (isSearchTool) return context.cancelable(callSearchTool(params, context));

        const tool = view.find(params.name) ?? findByAppName(view, params.name);
        const { headers } = context.channel;
        if (tool && headers && context.modern) checkParamHeaders(tool, params.arguments, headers);
        return context.cancelable(callTool(params, tool, context));
      },
    }),
  };
}

/** @param tool Undefined if the caller has no such tool. The gateway then refuses the call. */
async function callTool(
  params: CallParams,
  tool: ToolInfo | undefined,
  context: RequestContext,
): Promise<Result> {
  const { name, arguments: input, requestState, inputResponses } = params;
  if (tool?.slow === 'required' && !context.hasTasksExtension)
    throw missingTasksExtension(`The tool "${name}"`);

  const target = { tool: tool?.name ?? name, input };
  try {
    if (context.modern && requestState !== undefined)
      return toResult(
        await new PendingCall(context, target).resume(requestState, inputResponses),
        tool,
        context,
      );

    const outcome = await context.call(target);
    if (outcome.type === 'result') return encodeResult(outcome.result, tool, context.version);
    return toResult(await new PendingCall(context, target).finish(outcome, inputResponses), tool, context);
  } catch (error) {
    // A model can correct its input only if it sees the error, and clients may show it nothing but results.
    if (hasCode(error, 'invalid_input', 'forbidden')) return errorResult(error);
    throw error;
  }
}

async function callSearchTool(params: CallParams, context: RequestContext): Promise<Result> {
  const { view } = context.gateway;
  try {
    if (params.name === 'tool_search') return structuredResult(await runToolSearch(view, params.arguments));
    const { name, arguments: input } = parseToolCallInput(params.arguments);
    return await callTool({ ...params, name, arguments: input }, view.find(name), context);
  } catch (error) {
    // The tool's name is part of the input of `tool_call`, so an unknown one is the model's to correct too.
    if (hasCode(error, 'invalid_input', 'unknown_tool')) return errorResult(error);
    throw error;
  }
}

function toResult(outcome: McpOutcome, tool: ToolInfo | undefined, context: RequestContext): Result {
  switch (outcome.type) {
    case 'result':
      return encodeResult(outcome.result, tool, context.version);
    case 'failure':
      return errorResult(outcome.error);
    case 'input_required':
      return outcome.result;
    case 'task':
      // The SDK adds `content` to every result of this method, and the direct path must send the same.
      return context.hasTasksExtension && !outcome.task.questions
        ? { resultType: 'task', content: [], ...describeTaskStatus(outcome.task, context) }
        : structuredResult(handleOf(outcome.task));
  }
}
