import { credential, signOut } from '../auth/credential.js';
import { duration } from './format.js';
import { tryParseJson } from './parse-json.js';

export class ApiError extends Error {
  /** @param status 0 if the gateway's answer did not arrive. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Options {
  /** Makes it a POST. */
  readonly body?: object;
  /** What the request does, which decides what is said when its answer is lost. A POST is taken to be a `write`. */
  readonly effect?: keyof typeof AFTER_LOST_ANSWER;
  /** For the whole answer, body included. */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** A credential to check, in place of the stored one. */
  readonly as?: string;
}

const READ_TIMEOUT_MS = 10_000;
const WRITE_TIMEOUT_MS = 30_000;

const AFTER_LOST_ANSWER = {
  read: '',
  idempotent: ' This may have run. Sending it again is safe.',
  write: ' This may have run, so check before you send it again.',
};

/** The `Date` header has whole seconds, so a smaller difference says nothing. */
const MIN_SKEW_MS = 5000;
let skewMs = 0;

/** A time of the browser's clock by the server's, which is the one that a task's times are from. */
export const serverTime = (browserTime: number) => browserTime + skewMs;

function noteSkew({ headers }: Response): void {
  const difference = Date.parse(headers.get('date') ?? '') - Date.now();
  skewMs = Math.abs(difference) > MIN_SKEW_MS ? difference : 0;
}

/** @param path Relative to the page. */
export async function request<T>(path: string, options: Options = {}): Promise<T> {
  const { body, signal, as, effect = body ? 'write' : 'read' } = options;
  const { timeoutMs = body ? WRITE_TIMEOUT_MS : READ_TIMEOUT_MS } = options;
  const lostAnswer = (why: string) => new ApiError(0, why + AFTER_LOST_ANSWER[effect]);
  const bearer = as ?? credential();
  const deadline = AbortSignal.timeout(timeoutMs);

  const { ok, status, text } = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers: {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    // Tasks and their inputs must not outlast the tab in a cache on disk.
    cache: 'no-store',
    signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
  })
    .then(async (response) => {
      noteSkew(response);
      return { ok: response.ok, status: response.status, text: await response.text() };
    })
    .catch(() => {
      if (deadline.aborted) throw lostAnswer(`The server did not answer within ${duration(timeoutMs)}.`);
      throw lostAnswer(effect === 'read' ? 'The server cannot be reached.' : 'The connection was lost.');
    });

  const answer = tryParseJson(text);
  if (ok && answer !== undefined) return answer as T;

  // Without a `detail` it comes from a proxy, which may have passed the request on.
  const detail = (answer as { detail?: string } | null | undefined)?.detail;
  if (ok) throw lostAnswer('The answer is not JSON. A proxy may have sent a page of its own.');
  const message = detail ?? `The server answered ${status}.`;
  if (!detail && status >= 500) throw lostAnswer(message);
  if (status === 401 && bearer === credential()) signOut(message);
  throw new ApiError(status, message);
}

/** An idempotency key. `crypto.randomUUID` is missing on a page that is served without TLS. */
export const newKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`;
