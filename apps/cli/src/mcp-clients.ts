interface McpClient {
  /** The property of its file that lists servers. */
  readonly section: string;
  readonly files: { readonly stdio: string; readonly http: string };
  /** How its file refers to a key without holding it, since such files get committed. */
  readonly key: { readonly reference: string; readonly advice: string; readonly declaration?: object };
}

const anyTransport = (files: string) => ({ stdio: files, http: files });
const fromEnvironment = (client: string) => `Start ${client} with TERCET_KEY set to an API key or a token.`;

export const MCP_CLIENTS: Record<'claude' | 'cursor' | 'vscode', McpClient> = {
  // https://code.claude.com/docs/en/mcp
  claude: {
    section: 'mcpServers',
    files: {
      stdio: '.mcp.json for Claude Code, or claude_desktop_config.json for Claude Desktop',
      http: ".mcp.json for Claude Code. Claude Desktop's file takes no URL",
    },
    key: { reference: '${TERCET_KEY}', advice: fromEnvironment('Claude Code') },
  },
  // https://cursor.com/docs/mcp
  cursor: {
    section: 'mcpServers',
    files: anyTransport('.cursor/mcp.json, or ~/.cursor/mcp.json for every project'),
    key: { reference: '${env:TERCET_KEY}', advice: fromEnvironment('Cursor') },
  },
  // https://code.visualstudio.com/docs/copilot/reference/mcp-configuration
  vscode: {
    section: 'servers',
    files: anyTransport('.vscode/mcp.json'),
    key: {
      reference: '${input:tercet-key}',
      advice: 'VS Code will ask for an API key or a token.',
      declaration: {
        inputs: [{ type: 'promptString', id: 'tercet-key', description: 'API key or token', password: true }],
      },
    },
  },
};
