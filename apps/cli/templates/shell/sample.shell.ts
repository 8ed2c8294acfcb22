import {
  defineShell,
  isObject,
  json,
  plainAnswer,
  problem,
  TercetError,
  type ShellRequest,
} from 'tercet/shell';

// A shell only translates. Credentials, the whitelist, limits, input checks, tasks and audit all happen around it.

function list({ gateway }: ShellRequest) {
  return json(
    gateway.view.tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
  );
}

async function call(request: ShellRequest) {
  const message = request.json();
  if (!isObject(message) || typeof message.tool !== 'string') {
    throw new TercetError('invalid_request', 'Send {"tool": "<name>", "input": {…}}.');
  }
  const outcome = await request.gateway.call({ tool: message.tool, input: message.input });
  // The result, or the handle of a task, which the caller follows with the task_* tools.
  return { body: plainAnswer(outcome) };
}

export default defineShell({
  name: 'sample',
  open: () => ({
    routes: [
      { method: 'GET', path: '/sample/tools', handle: list },
      { method: 'POST', path: '/sample/call', handle: call },
    ],
    // How the protocol says no: to a guard's refusal, and to whatever a route throws.
    refuse: problem,
  }),
});
