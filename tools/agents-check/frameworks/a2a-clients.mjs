// Each framework as an A2A client. A conversation's `say` sends one message, and gives the text and files of the reply.
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client';
import { InMemoryRunner, LlmAgent, RemoteA2AAgent } from '@google/adk';
import { A2AAgent } from '@mastra/core/a2a';
import { AdkModel } from './adk-model.mjs';

/** A root agent hands every turn to the remote one, so each message also has what the root did. */
async function adk({ url, headers }) {
  const fetchImpl = (to, init) => fetch(to, { ...init, headers: { ...init.headers, ...headers } });
  const remote = new RemoteA2AAgent({
    name: 'tercet',
    agentCard: url,
    clientFactory: new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }),
    beforeRequestCallbacks: [nameHeldTask],
  });
  const model = new AdkModel(() => ({
    functionCall: { name: 'transfer_to_agent', args: { agentName: 'tercet' } },
  }));
  const runner = new InMemoryRunner({ agent: new LlmAgent({ name: 'root', model, subAgents: [remote] }) });
  const { id: sessionId, userId } = await runner.sessionService.createSession({
    appName: runner.appName,
    userId: 'user',
  });
  return async (text, file) => {
    const newMessage = { role: 'user', parts: [{ text }, ...(file ? [{ inlineData: file }] : [])] };
    const events = await Array.fromAsync(runner.runAsync({ userId, sessionId, newMessage }));
    const parts = events.flatMap(({ author, partial, content, errorMessage }) =>
      author === 'tercet' && !partial ? (content?.parts ?? { text: errorMessage }) : [],
    );
    return {
      text: parts.flatMap((part) => part.text ?? []).join('\n'),
      files: parts.flatMap((part) => part.inlineData?.data ?? []),
    };
  };
}

/** ADK never reads a task again, so the next turn has to name one that waits for an approver. */
function nameHeldTask({ session }, { message }) {
  const last = session.events.findLast(({ author }) => author === 'tercet')?.customMetadata?.['a2a:response'];
  if (last?.status?.state === 'auth-required') message.taskId = last.taskId;
}

const mastra =
  (protocolVersion, isStreamed) =>
  async ({ url, headers }) => {
    const agent = new A2AAgent({ url, headers, protocolVersion });
    const [start, resume] = isStreamed ? ['stream', 'resumeStream'] : ['generate', 'resumeGenerate'];
    let last;
    const say = async (text) => {
      const reply = await (last?.resumePayload
        ? agent[resume](text, { runId: last.runId })
        : agent[start](text));
      last = isStreamed ? await reply.getResult() : reply;
      // A streamed reply's text has only the artifacts.
      const parts = [last.message, last.task?.status.message, ...(last.task?.artifacts ?? [])].flatMap(
        (each) => each?.parts ?? [],
      );
      return {
        text: last.resumePayload && isStreamed ? parts[0].text : last.text,
        files: parts.flatMap((part) => part.file?.bytes ?? []),
      };
    };
    return Object.assign(say, { sendsNoFiles: true });
  };

export const CLIENTS = {
  'Google ADK': adk,
  'Mastra, A2A 0.3': mastra('0.3', false),
  'Mastra, A2A 1.0, streaming': mastra('1.0', true),
};
