import type {
  CallIdentity,
  Json,
  JsonObject,
  JsonSchema,
  McpExtras,
  Part,
  Progress,
  ToolContext,
} from '#core';

/**
 * The state of a call to another server, in the same form for every protocol. A call that has failed is thrown instead.
 * `ref` is whatever the protocol needs to find the call again.
 *
 * A proxied call stores these as its steps, so the field names here and in every `Ref` are a stored format.
 */
export type CallStatus<Ref> = Done | Working<Ref> | Asking<Ref>;

export interface Done {
  readonly state: 'done';
  readonly value?: Json;
  readonly parts?: readonly Part[];
  readonly mcp?: McpExtras;
}

const JSON_TEXT = Symbol('json');

/** Keeps the JSON of the value, where the server has sent that too. It is under a symbol, so that it is not stored. */
export function withJson(done: Done, json: string): Done {
  return Object.assign(done, { [JSON_TEXT]: json });
}

export function jsonOf(done: Done): string | undefined {
  return (done as { [JSON_TEXT]?: string })[JSON_TEXT];
}

export interface Working<Ref> {
  readonly state: 'working';
  readonly ref: Ref;
  readonly progress?: Progress;
  /** How often the server wants to be polled. */
  readonly pollMs?: number;
}

export interface Asking<Ref> {
  readonly state: 'asking';
  readonly ref: Ref;
  readonly questions: Forms;
  /** Identifies this round of questions, as a server may go on showing those that were just answered. */
  readonly mark?: string;
}

export interface Form {
  readonly message: string;
  readonly schema: JsonSchema;
}

export type Forms = Readonly<Record<string, Form>>;

export type Answers = Readonly<Record<string, JsonObject>>;

/** What a client needs of our own call, on whose behalf it calls the other server. */
export type ProxyContext = Pick<ToolContext, 'caller' | 'taskId' | 'signal' | 'progress' | 'notify'>;

/** What each protocol's client implements for a call that does not end with its first answer. */
export interface RemoteTasks<Ref> {
  get(ref: Ref, ctx: ProxyContext): Promise<CallStatus<Ref>>;
  /** @param answers Absent if the caller declined. */
  respond(ref: Ref, answers: Answers | undefined, ctx: ProxyContext): Promise<CallStatus<Ref>>;
  cancel(ref: Ref, call: CallIdentity): Promise<unknown>;
}
