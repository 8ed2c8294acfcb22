export { describeSecurity, Document, perView, viewToDescribe, type SecurityScheme } from './documents.js';
export { asDraft2020 } from './draft-2020.js';
export * from './functions/index.js';
export type { Gateway } from './gateway.js';
export { HTTP_STATUS, json, problem, statusFor } from './http.js';
export type { BodyChunks, Method, Reply, Route, ShellRequest } from './http.js';
export {
  bodyOf,
  boundedList,
  boundedRecord,
  checked,
  compiled,
  paging,
  parseJson,
  queryOf,
} from './input.js';
export { asRpcRequest, checkBatch, RPC, RPC_CODES, rpcIdOf, serveRpc, toRpcError } from './json-rpc.js';
export { rpcError, rpcFailure, rpcRefusal, rpcResult } from './json-rpc.js';
export type { RpcErrorObject, RpcId, RpcRequest, RpcService } from './json-rpc.js';
export { CONTENT_SCHEMA, hasCode, plainAnswer, toError } from './outcomes.js';
export { defineShell, type OpenShell, type Shell, type Site, type StdioStreams } from './shell.js';
export { mapStream, sseEvent, streamTask } from './sse.js';

export {
  decodeJson,
  didYouMean,
  duration,
  encodeJson,
  hasJsonNumber,
  InFlight,
  invalidInput,
  isAnonymous,
  isObject,
  JsonNumber,
  jsonObject,
  qualifiedId,
  quote,
  TercetError,
} from '#core';
export type { Caller, ErrorCode, Failure, Issue, Json, JsonObject, Limits } from '#core';

export {
  dereference,
  exampleInput,
  exampleOf,
  hasReferences,
  holdsSensitive,
  mapChildren,
  nestSchema,
  propertiesOf,
  searchTools,
} from '#core';
export type {
  Announcement,
  JsonSchema,
  Notice,
  PrivateAnnouncement,
  PromptMessage,
  PromptTraits,
  ResourceTraits,
} from '#core';
export type { CallRequest, NoticeLevel, Outcome, Part, Report, ToolInfo, ToolResult, View } from '#core';

export { describeWaiting, isFinal, isSettled, TASK_STATES } from '#core';
export type { Progress, Question, Questions, Task, TaskEvent, TaskState } from '#core';
export { describeTask, HANDLE_SCHEMA, handleOf, outcomeFor } from '#tasks';
export type { Answers, CallerTasks, Deliver, Subscription, Page } from '#tasks';
