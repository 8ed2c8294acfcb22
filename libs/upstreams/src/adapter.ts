import type { CallStatus, RemoteTasks, SessionsReport, Signer } from '#clients';
import type {
  Announcement,
  Caller,
  CallerIdentity,
  Completions,
  Effect,
  ForeignSchema,
  Json,
  JsonObject,
  JsonSchema,
  Kind,
  Log,
  Mounted,
  Question,
  PrivateAnnouncement,
  Secrets,
  Store,
  ToolContext,
  Tracer,
} from '#core';
import type { UpstreamHttp } from './http.js';
import type { UpstreamSettings } from './settings.js';

/* What each kind of upstream implements. kinds/index.ts lists the kinds, and says how to add one. */

/** Speaks one protocol to one upstream. Retries, naming, the circuit breaker and redaction all happen around it. */
export interface Adapter {
  /** Connects if it has to, and reads everything that the upstream has. */
  list(): Promise<Listing>;
  /** Set if the listing cannot change, so that it is read only once. */
  readonly isStatic?: boolean;
  /** Those of its document or card, once that has been read. They may say where its users sign in. */
  securitySchemes?: Json;
  /** Gives nothing if callers have no sessions of their own. */
  sessions?(): Promise<SessionsReport> | undefined;
  /** Ends whatever the upstream keeps for a caller. */
  endSessionOf?(caller: CallerIdentity): Promise<void>;
  /** Whether a call that has had its first answer still needs this connection or child process. */
  hasOpenCalls?(): boolean;
  close?(): Promise<unknown>;
}

/** What all the processes of a deployment share. */
export interface Deployment {
  readonly store: Store;
  readonly secrets: Secrets;
  readonly publicUrl: string;
  /** Lets the caller's tasks that wait on such a question look again. Absent where no task runs. */
  readonly resumeTasks?: (
    caller: CallerIdentity,
    isWaiting: (question: Question) => boolean,
  ) => Promise<void>;
}

export interface AdapterContext {
  readonly name: string;
  readonly settings: UpstreamSettings;
  /** HTTP with the gateway's own credentials. A call goes through `http.for(caller)`. */
  readonly http: UpstreamHttp;
  /** The base of relative paths. */
  readonly folder: string;
  /** The limit on the size of an answer. */
  readonly maxBytes: number;
  readonly bus: Pick<Store, 'commit' | 'subscribe'>;
  /** May be absent where the tools are only listed, and never called. */
  readonly deployment?: Deployment;
  readonly identity?: Signer;
  readonly tracer?: Tracer;
  readonly log: Log;
  /** Logs a line that a child process wrote. */
  readonly onOutput: (line: string) => void;
  /** Takes the upstream's credentials out of a text. */
  readonly redact: (text: string) => string;
  readonly announce: (what: Announcement | PrivateAnnouncement) => void;
  /** Asks for a new listing. */
  readonly onListChanged: () => void;
  /** Marks the upstream as down until it is listed again. */
  readonly onDisconnect: (cause: unknown) => void;
}

/** One upstream, before it is connected. */
export interface UpstreamSpec {
  readonly name: string;
  /** Its protocol, as operators see it. */
  readonly kind: string;
  readonly settings: UpstreamSettings;
  /** When its document on disk was last changed. */
  readonly modifiedAt?: number;
  open(context: AdapterContext): Adapter | Promise<Adapter>;
}

export type Listing = readonly (UpstreamTool | SkippedTool)[];

/** One tool, resource or prompt, as its upstream describes it. */
export interface UpstreamTool extends Pick<Mounted, 'members' | 'instructions' | 'isAppOnly'> {
  readonly kind: Kind;
  /** The upstream's own name for it. */
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  /** As the upstream wrote it, unless the adapter has already read it. */
  readonly input?: JsonSchema | ForeignSchema;
  readonly output?: JsonSchema;
  /** Given only where it follows from the protocol, or from claims that the operator trusts. */
  readonly effect?: Effect;
  /** For a resource. */
  readonly uri?: string;
  readonly mediaType?: string;
  /** For a resource or a prompt. */
  readonly complete?: Completions;
  /** Set if it may be called by someone who has connected no account. */
  readonly needsNoAccount?: boolean;
  /** For a resource: subscribes to it, until the signal aborts or the connection ends. */
  subscribe?(uri: string, caller: Caller, signal: AbortSignal, onAsked: () => void): Promise<void>;
  /** Sends a call's first request. */
  start(input: JsonObject, ctx: ToolContext, options: CallOptions): Promise<CallStatus<unknown>>;
  /** Absent if every call ends with its first answer. */
  tasks?(options: CallOptions): RemoteTasks<unknown>;
}

export interface CallOptions {
  /** Milliseconds for the answer to one request. */
  readonly timeout: number;
  /** Whether the configuration gives the tool's input schema, in place of the upstream's. */
  readonly hasConfiguredInput: boolean;
}

export interface SkippedTool {
  readonly tool: string;
  readonly reason: string;
}
