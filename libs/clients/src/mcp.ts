import { TercetError, type ErrorCode, type Issue, type JsonObject } from '#core';
import type { Connect } from './client.js';
import { sendRpc } from './exchange.js';

interface Page {
  readonly tools: { name: string }[];
  readonly nextCursor?: string;
}

interface CallResult {
  readonly content: { type: string; text?: string }[];
  readonly structuredContent?: JsonObject;
  readonly isError?: boolean;
  readonly _meta?: { 'tercet/error'?: { code: ErrorCode; issues?: Issue[] } };
}

/** A gateway needs no handshake. MCP has no form for a result that is not an object, so that arrives as text. */
export const mcp: Connect = (target) => {
  const request = <Result>(method: string, params: object) =>
    sendRpc<Result>(target, '/mcp', { method, params }, { 'mcp-protocol-version': '2025-11-25' });
  return {
    async list() {
      const names: string[] = [];
      let cursor: string | undefined;
      do {
        const page: Page = await request('tools/list', { cursor });
        names.push(...page.tools.map(({ name }) => name));
        cursor = page.nextCursor;
      } while (cursor);
      return names;
    },
    async call(name, input) {
      const { content, structuredContent, isError, _meta } = await request<CallResult>('tools/call', {
        name,
        arguments: input,
      });
      const text = content.length === 1 ? content[0]?.text : undefined;
      if (!isError) return structuredContent ?? text ?? (content.length > 0 ? { content } : null);
      const { code = 'tool_error', issues } = _meta?.['tercet/error'] ?? {};
      throw new TercetError(code, text ?? JSON.stringify(content), { issues });
    },
  };
};
