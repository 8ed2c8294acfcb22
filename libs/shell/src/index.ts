export { Document, perView } from './documents.js';
export { Gateway, type Backend, type TaskFollowers } from './gateway.js';
export * from './http.js';
export { bodyOf, checked, paging, queryOf } from './input.js';
export * from './json-rpc.js';
export { checkDepth, parseJson } from './parse-json.js';
export { CONTENT_SCHEMA, plainAnswer } from './plain.js';
export { describeSecurity, type SecurityScheme } from './security.js';
export { defineShell, type OpenShell, type Shell } from './shell.js';
export { shellSecrets, shellStore, type ShellStore, type Site } from './site.js';
export { streamTask } from './task-events.js';

export {
  didYouMean,
  duration,
  exampleInput,
  exampleOf,
  invalidInput,
  isAnonymous,
  isFinal,
  isObject,
  isSettled,
} from '#core';
export { dereference, hasReferences, mapChildren, nestSchema, quote, TASK_STATES, TercetError } from '#core';
export type {
  Caller,
  CallRequest,
  ErrorCode,
  Failure,
  Issue,
  Json,
  JsonObject,
  JsonSchema,
  Limits,
  Log,
} from '#core';
export type { Announcement, Completions, PromptMessage, PromptTraits, ResourceTraits } from '#core';
export type { NoticeLevel, Outcome, Part, Progress, Question, Questions, Report } from '#core';
export type { Task, TaskEvent, TaskState, ToolInfo, ToolResult, View } from '#core';
export { describeTask, HANDLE_SCHEMA, handleOf, outcomeFor } from '#tasks';
export type { Answers, CallerFilter, CallerTasks, Deliver, Follower, Page } from '#tasks';
