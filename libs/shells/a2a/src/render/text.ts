import { exampleInput, exampleOf } from 'tercet/shell';
import type { Progress, Questions, ToolInfo, ToolResult } from 'tercet/shell';
import { singleField } from '../parse/message-content.js';

/* The text of the agent's own messages. Models read it, so it says exactly what to send next. */

const MAX_SUMMARY_LENGTH = 1000;
const MAX_SKILLS_LISTED = 5;

export const AWAITING_APPROVAL =
  'Another person must approve this call. Do not send it again: subscribe to the task, or get it later.';

export const NEEDS_SKILL = 'Reply with a skill and its input. Get this task for examples.';

export const NOT_AN_ANSWER = 'That message could not be read as an answer.\n';

export function exampleCall(tool: ToolInfo): string {
  return JSON.stringify({ skill: tool.name, input: exampleInput(tool) });
}

export function askForSkill(skills: readonly ToolInfo[], matches: readonly ToolInfo[]): string {
  if (skills.length === 0) return 'No skill is open to you.';
  const lines = (matches.length > 0 ? matches : skills)
    .slice(0, MAX_SKILLS_LISTED)
    .map((tool) => `- ${tool.name}: ${tool.description} Example: ${exampleCall(tool)}`);
  const unnamed = skills.length - lines.length;
  if (unnamed > 0)
    lines.push(`You have ${unnamed} more. Say what you need in other words, or read the agent card.`);
  const heading = matches.length > 0 ? 'The best matches:' : 'Your skills:';
  return [`Say which skill you want, and its input, as JSON. ${heading}`, ...lines].join('\n');
}

export function askForInput(tool: ToolInfo): string {
  return [
    `Send the input for "${tool.name}" as JSON, like this: ${exampleCall(tool)}`,
    `The input's schema: ${JSON.stringify(tool.inputSchema)}`,
  ].join('\n');
}

/** Whether the task waits for its caller to connect an account, which is done outside the protocol. */
export function hasLink(questions: Questions = {}): boolean {
  return Object.values(questions).some(({ kind }) => kind === 'url');
}

export function askForAnswers(questions: Questions): string {
  const open = Object.entries(questions);
  if (open.every(([, { kind }]) => kind === 'url')) return open.map(([, { message }]) => message).join('\n');
  const [onlyQuestion] = open.length === 1 ? open.map(([, question]) => question) : [];
  const types = (onlyQuestion && singleField(onlyQuestion.schema)?.types) ?? [];
  const answers = Object.fromEntries(open.map(([key, { schema }]) => [key, exampleOf(schema)]));
  const acceptsText = ['string', 'number', 'integer', 'boolean'].some((type) => types.includes(type));
  const textHint = `${types.includes('boolean') ? 'yes or no' : 'plain text'}, or `;
  return [
    ...open.map(([key, { message }]) => (onlyQuestion ? message : `${key}: ${message}`)),
    `Reply to this task with ${acceptsText ? textHint : ''}JSON like this: ${JSON.stringify({ answers })}`,
  ].join('\n');
}

export function describeProgress({ done, total, message }: Progress): string {
  const count = total === undefined ? `${done} done` : `${done} of ${total}`;
  return message === undefined ? count : `${message} (${count})`;
}

/** For callers that read a task's status and ignore its artifacts. */
export function summarize(result: ToolResult | undefined): string {
  const text = result?.partsOrText.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
  if (!text) return 'Done.';
  return text.length <= MAX_SUMMARY_LENGTH ? text : 'Done. The result is in the artifact named "result".';
}
