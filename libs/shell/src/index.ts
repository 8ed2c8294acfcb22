export { Document, perView, viewToDescribe } from './documents.js';
export { hasCode, toError } from './errors.js';
export type { Gateway } from './gateway.js';
export { HTTP_STATUS, json, problem, sseEvent, statusFor } from './http.js';
export type { Method, Pieces, Reply, Route, ShellRequest } from './http.js';
export { bodyOf, boundedList, boundedRecord, checked, compiled, paging, queryOf } from './input.js';
export { asRpcRequest, checkBatch, RPC, RPC_CODES, rpcIdOf, serveRpc, toRpcError } from './json-rpc.js';
export { rpcError, rpcFailure, rpcRefusal, rpcResult } from './json-rpc.js';
export type { RpcErrorObject, RpcId, RpcRequest, RpcService } from './json-rpc.js';
export { parseJson } from './parse-json.js';
export { CONTENT_SCHEMA, plainAnswer } from './plain.js';
export { describeSecurity, type SecurityScheme } from './security.js';
export { defineShell, type OpenShell, type Shell } from './shell.js';
export type { Site } from './site.js';
export { streamTask } from './task-events.js';

export {
  didYouMean,
  duration,
  InFlight,
  invalidInput,
  isAnonymous,
  isObject,
  jsonObject,
  quote,
  TercetError,
} from '#core';
export type { Caller, ErrorCode, Failure, Issue, Json, JsonObject, Limits } from '#core';

export {
  dereference,
  exampleInput,
  exampleOf,
  hasReferences,
  mapChildren,
  nestSchema,
  propertiesOf,
} from '#core';
export type { Announcement, JsonSchema, PromptMessage, PromptTraits, ResourceTraits } from '#core';
export type { CallRequest, NoticeLevel, Outcome, Part, Report, ToolInfo, ToolResult, View } from '#core';

export { isFinal, isSettled, TASK_STATES } from '#core';
export type { Progress, Question, Questions, Task, TaskEvent, TaskState } from '#core';
export { describeTask, HANDLE_SCHEMA, handleOf, outcomeFor } from '#tasks';
export type { Answers, CallerTasks, Deliver, Follower, Page } from '#tasks';
