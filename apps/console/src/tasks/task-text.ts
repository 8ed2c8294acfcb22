import type { Approvals, Progress, Waiting } from '#core';
import { count } from '../data/format.js';

export function progressText({ done, total, message }: Progress): string {
  return `${count(done)}${total ? ` of ${count(total)}` : ''}${message ? ` · ${message}` : ''}`;
}

export function waitingText({ for: what, name, until }: Waiting): string {
  const subject = {
    sleep: 'Sleeping',
    signal: `Waiting for the signal “${name}”`,
    task: 'Waiting for a tool that it called',
    approval: 'Waiting for the approval of a tool that it called',
    operator: 'This undo waits for an operator',
  }[what];
  if (!until) return subject;
  return `${subject} until ${new Date(until).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' })}`;
}

export const approversText = (approvers: Approvals) =>
  `Waiting for approval by ${approvers.map((anyOf) => anyOf.join(' or ')).join(', and by ')}`;
