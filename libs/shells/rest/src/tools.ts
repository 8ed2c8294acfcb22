import { Document, FUNCTION_FORMATS, perView, plainAnswer, problem, toError } from 'tercet/shell';
import type { CallRequest, Reply, ShellRequest, Site, ToolInfo } from 'tercet/shell';
import { formatOf } from './tool-calls.js';

/** Proxies and clients commonly give up at 30 s. */
export const MAX_WAIT_MS = 25_000;

const listing = perView((view) => new Document({ tools: view.tools.map(describe) }));

const declarations = new Map(
  Object.values(FUNCTION_FORMATS).map((format) => [
    format,
    perView((view) => new Document(format.declare(view.tools))),
  ]),
);

export function listTools(request: ShellRequest): Reply {
  const declared = request.query.get('format') ? declarations.get(formatOf(request)) : undefined;
  return (declared ?? listing)(request.gateway.view).reply(request);
}

function describe({ name, title, description, effect, slow, inputSchema, outputSchema, examples }: ToolInfo) {
  const schemas = { input_schema: inputSchema, output_schema: outputSchema };
  return { name, title, description, effect, slow: slow !== false, ...schemas, examples };
}

/** The body is the tool's input, and the reply is its result, unwrapped. */
export function callEndpoint({ publicUrl }: Site): (request: ShellRequest) => Promise<Reply> {
  return async (request) => {
    const { prefer } = request.headers;
    const call = {
      tool: request.params.tool ?? '',
      input: request.body.length > 0 ? request.json() : {},
      ...(prefer && parsePrefer(String(prefer))),
    };
    let outcome;
    try {
      outcome = await request.gateway.call(call);
    } catch (error) {
      // The call is already in the audit log. If this were thrown, the host would log it again as a refused request.
      return problem(request.gateway.disclose(error));
    }
    const link = outcome.task && `${publicUrl}/api/tasks/${outcome.task.id}`;
    const headers = link === undefined ? undefined : { location: link };
    switch (outcome.type) {
      case 'result':
        return { headers, body: outcome.result.plainJson };
      case 'task':
        return { status: 202, headers: { ...headers, 'retry-after': '1' }, body: plainAnswer(outcome) };
      case 'failure': {
        const reply = problem(toError(outcome.error));
        return { ...reply, headers: { ...reply.headers, ...headers } };
      }
    }
  };
}

/** The `Prefer` header: https://www.rfc-editor.org/rfc/rfc7240#section-4 */
function parsePrefer(prefer: string): Pick<CallRequest, 'record' | 'wait'> {
  const seconds = /(?:^|,)\s*wait\s*=\s*"?(\d+)/i.exec(prefer)?.[1];
  if (seconds !== undefined) return { wait: Math.min(Number(seconds) * 1000, MAX_WAIT_MS) };
  return /(?:^|,)\s*respond-async\s*(?:$|[,;])/i.test(prefer) ? { record: true, wait: 0 } : {};
}
