import assert from 'node:assert/strict';
import { AGENTS } from './frameworks/mcp-agents.mjs';

/** An agent in each framework calls a slow tool, one that asks a question and one that needs an approval. */
export const mcpChecks = ({ url, headers }, model, python) =>
  Object.entries({ ...AGENTS, ...python?.agents }).flatMap(([framework, run]) =>
    ['slow', 'question', 'approval'].map((tool) => [
      `${framework}, over MCP: ${tool}`,
      async () =>
        assert.match(await run({ url: `${url}/mcp`, headers }, model, tool), RegExp(`${tool} is done`)),
    ]),
  );
