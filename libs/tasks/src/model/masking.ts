import { decodeJson, encodeJson, isStoredFile, Mask, type Questions, type TaskEvent } from '#core';
import type { Exception, LogEntry, StoredResult } from './log.js';
import type { TaskRecord } from './record.js';
import { resultOf } from './views.js';

/* What operators are shown of a task that has `sensitive` fields. Codes, states and times stay as they are. */

/** Knows the values that these fields have anywhere in a task's log. */
export function maskOf(names: readonly string[], log: readonly LogEntry[]): Mask {
  return new Mask().learn(names, log.flatMap(payloadsOf));
}

function payloadsOf(entry: LogEntry): unknown[] {
  const decoded = (...texts: (string | undefined)[]) => texts.map((text) => text && decodeJson(text));
  if (entry.type === 'call') return decoded(entry.input);
  if (entry.type === 'state') return decoded(entry.input, entry.result?.json);
  if (entry.type === 'step' || entry.type === 'signal') return decoded(entry.json);
  if (entry.type === 'expect') return [{ callbackToken: entry.callbackToken }];
  return entry.type === 'answer' ? Object.values(entry.answers) : [];
}

export function maskTask(task: TaskRecord, mask: Mask): TaskRecord {
  return {
    ...maskState(task, mask),
    openSteps: task.openSteps?.map((name) => mask.text(name)),
    progress: maskMessage(task.progress, mask),
  };
}

export function maskEntry(entry: LogEntry, mask: Mask): LogEntry {
  switch (entry.type) {
    case 'call':
      return { ...entry, input: maskJson(entry.input, mask), message: mask.data(entry.message) };
    case 'answer': {
      const answers = mapValues(entry.answers, (answer) => mask.data(answer));
      return { ...entry, answers, message: mask.data(entry.message) };
    }
    case 'step': {
      const thrown = maskMessage(entry.thrown, mask);
      return { ...entry, ...maskResult(entry, mask), name: mask.text(entry.name), thrown, mcp: undefined };
    }
    case 'state': {
      const input = entry.input && maskJson(entry.input, mask);
      const result = entry.result && maskResult(entry.result, mask);
      const exception = entry.exception && maskException(entry.exception, (text) => mask.text(text));
      return { ...maskState(entry, mask), input, result, exception, mcp: undefined };
    }
    case 'expect':
      return { ...entry, name: mask.text(entry.name), callbackToken: mask.data(entry.callbackToken) };
    case 'signal':
      return { ...entry, name: mask.text(entry.name), json: maskJson(entry.json, mask) };
    case 'progress':
    case 'output':
      return maskReport(entry, mask);
    case 'decision':
    case 'guards':
      return entry;
  }
}

export function maskException({ message, stack }: Exception, mask: (text: string) => string): Exception {
  return { message: mask(message), stack: stack && mask(stack) };
}

export function maskEvent(event: TaskEvent, mask: Mask): TaskEvent {
  if (event.type === 'message') return { ...event, message: mask.data(event.message) };
  if (event.type !== 'state') return maskReport(event, mask);
  return { ...maskState(event, mask), result: event.result && resultOf(maskResult(event.result, mask)) };
}

function maskReport<T extends LogEntry & { type: 'progress' | 'output' }>(report: T, mask: Mask): T {
  return report.type === 'progress'
    ? { ...report, progress: maskMessage(report.progress, mask) }
    : { ...report, parts: mask.data(report.parts) };
}

function maskState<T extends Pick<TaskRecord, 'waiting' | 'questions' | 'error'>>(state: T, mask: Mask): T {
  const name = state.waiting?.name && mask.text(state.waiting.name);
  const waiting = state.waiting && { ...maskMessage(state.waiting, mask), name };
  return {
    ...state,
    waiting,
    questions: maskQuestions(state.questions, mask),
    error: maskMessage(state.error, mask),
  };
}

function maskResult({ json, parts = [] }: Partial<StoredResult>, mask: Mask): StoredResult {
  // Nothing in a file can be masked.
  const withoutLinks = parts.map((part) => (isStoredFile(part) ? { ...part, uri: '' } : part));
  return { json: json && maskJson(json, mask), parts: mask.data(withoutLinks) };
}

function maskQuestions(questions: Questions | undefined, mask: Mask): Questions | undefined {
  return (
    questions &&
    mapValues(questions, (question) => ({
      ...maskMessage(question, mask),
      request: mask.data(question.request),
    }))
  );
}

function maskMessage<T extends { readonly message?: string } | undefined>(holder: T, mask: Mask): T {
  return holder?.message === undefined ? holder : { ...holder, message: mask.text(holder.message) };
}

const maskJson = (json: string, mask: Mask) => encodeJson(mask.data(decodeJson(json)));

function mapValues<T>(object: Readonly<Record<string, T>>, change: (value: T) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}
