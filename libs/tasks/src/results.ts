import { describeIssues, TercetError, ToolResult, type Entry, type Limits } from '#core';
import type { StoredResult } from './record.js';

export function restore({ json, parts }: Partial<StoredResult>): ToolResult {
  return new ToolResult(json, parts);
}

/** @throws TercetError `too_large` */
export function withinLimit(result: ToolResult, { result: limit }: Limits): ToolResult {
  const encoded = result.parts.length > 0 ? result.plainJson : (result.json ?? '');
  // A character is at most three bytes, so most results need no counting.
  if (encoded.length * 3 <= limit || Buffer.byteLength(encoded) <= limit) return result;
  throw new TercetError('too_large', `The result is past the limit of ${limit} bytes (limits.result).`);
}

/** The result as the tool's `output` has it. A result that breaks it is the author's fault, so only the log says how. */
export async function conforming(result: ToolResult, { info, output }: Entry): Promise<ToolResult> {
  const checked = await output?.check(result.value);
  if (!checked) return result;
  if (!checked.issues) return new ToolResult(ToolResult.from(checked.value).json, result.parts);
  throw new Error(
    `"${info.name}" returned a result that its output forbids. ${describeIssues(checked.issues)}.`,
  );
}
