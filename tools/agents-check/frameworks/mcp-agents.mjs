// One agent in each framework, as its own guide would write it, and with no limit changed.
import { createMCPClient } from '@ai-sdk/mcp';
import { createOpenAI } from '@ai-sdk/openai';
import { MCPAdapter } from '@langchain/mcp-adapters';
import { ChatOpenAI } from '@langchain/openai';
import { Agent as MastraAgent } from '@mastra/core/agent';
import { MCPClient } from '@mastra/mcp';
import { Agent, MCPServerStreamableHttp, OpenAIProvider, Runner } from '@openai/agents';
import { ToolLoopAgent } from 'ai';
import { createAgent } from 'langchain';

/** Each takes the MCP endpoint, the model's settings and a prompt, and gives the agent's last words. */
export const AGENTS = {
  async 'Vercel AI'({ url, headers }, model, prompt) {
    const client = await createMCPClient({ transport: { type: 'http', url, headers } });
    const agent = new ToolLoopAgent({
      model: createOpenAI(model).chat('scripted'),
      tools: await client.tools(),
    });
    return (await agent.generate({ prompt })).text;
  },

  async LangChain({ url, headers }, { baseURL, apiKey }, prompt) {
    // Otherwise a question goes to the application, as an interrupt, and not to the model.
    const adapter = new MCPAdapter({ servers: { tercet: { url, headers, elicitation: false } } });
    const model = new ChatOpenAI({ model: 'scripted', apiKey, configuration: { baseURL } });
    const agent = createAgent({ model, tools: await adapter.listTools() });
    return (await agent.invoke({ messages: [{ role: 'user', content: prompt }] })).messages.at(-1).text;
  },

  async 'OpenAI Agents'({ url, headers }, model, prompt) {
    const server = new MCPServerStreamableHttp({ url, requestInit: { headers } });
    await server.connect();
    const modelProvider = new OpenAIProvider({ ...model, useResponses: false });
    const agent = new Agent({ name: 'agent', model: 'scripted', mcpServers: [server] });
    return (await new Runner({ modelProvider, tracingDisabled: true }).run(agent, prompt)).finalOutput;
  },

  async Mastra({ url, headers }, model, prompt) {
    const client = new MCPClient({
      id: prompt,
      servers: { tercet: { url: new URL(url), requestInit: { headers } } },
    });
    const agent = new MastraAgent({
      id: 'agent',
      name: 'agent',
      instructions: 'Use the tools.',
      model: createOpenAI(model).chat('scripted'),
      tools: await client.listTools(),
    });
    return (await agent.generate(prompt).finally(() => client.disconnect())).text;
  },
};
