export { Content, defineMiddleware, defineTool, Field, TercetError, Tool, ToolError, Toolset } from '#core';
export { definePrompt, defineResource, JsonNumber, Prompt, Resource } from '#core';
export type { Announcement, CompletionContext, PromptOptions, ResourceOptions } from '#core';
export type {
  AsJson,
  Ask,
  Caller,
  Duration,
  Effect,
  ErrorCode,
  FieldOptions,
  Json,
  JsonObject,
  JsonSchema,
  Log,
  Part,
} from '#core';
export type { StepInfo, StepOptions, ToolContext, ToolDefinition, ToolOptions } from '#core';
export type { Conversation, EarlierCall, ToolCallOptions, ToolInfo } from '#core';
export type { Middleware, MiddlewareCall, MiddlewareOptions } from '#core';
export {
  TercetModule,
  TercetService,
  type CallOptions,
  type TercetAsyncOptions,
  type TercetOptions,
} from '#host';
