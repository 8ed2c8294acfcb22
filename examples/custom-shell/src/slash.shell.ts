import { z } from 'zod';
import { defineShell, parseJson, plainAnswer, statusFor, streamTask, TercetError } from 'tercet/shell';
import type { Reply, ShellRequest } from 'tercet/shell';

const options = z.strictObject({ prefix: z.string().min(1).default('/') });

function text(body: string, init: Reply = {}): Reply {
  return { ...init, headers: { ...init.headers, 'content-type': 'text/plain; charset=utf-8' }, body };
}

/** Slash commands, as a chat bot sends them: the line `/greet {"name": "Ada"}` calls the tool `greet`. */
export default defineShell({
  name: 'slash',
  options,
  open(site, { prefix }) {
    function help({ gateway }: ShellRequest): Reply {
      const lines = gateway.view.tools.map(
        ({ name, description }) => `${prefix}${name} ${description.replace(/\s+/g, ' ')}`,
      );
      return text(lines.join('\n'));
    }

    async function run({ gateway, body }: ShellRequest): Promise<Reply> {
      const line = new TextDecoder().decode(body).trim();
      const [command = ''] = line.split(/\s/, 1);
      if (!command.startsWith(prefix)) {
        throw new TercetError('invalid_request', `Send ${prefix}<tool>, and then its input as JSON.`);
      }
      const input = parseJson(line.slice(command.length) || '{}', site.limits);
      const outcome = await gateway.call({ tool: command.slice(prefix.length), input });
      return text(plainAnswer(outcome), { status: outcome.type === 'task' ? 202 : 200 });
    }

    async function follow(request: ShellRequest): Promise<Reply> {
      return streamTask(request, await request.gateway.tasks.get(request.params.id ?? ''));
    }

    return {
      routes: [
        { method: 'GET', path: '/slash', handle: help },
        { method: 'POST', path: '/slash', handle: run },
        { method: 'GET', path: '/slash/tasks/:id', handle: follow },
      ],
      refuse: (error) => text(error.message, statusFor(error)),
    };
  },
});
