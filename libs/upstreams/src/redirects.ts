import { OutboundError, REDIRECTS } from '#outbound';

const MAX_REDIRECTS = 5;

export interface RedirectOptions {
  readonly method?: string;
  /** Narrows which redirects are followed. The others are then returned, and not thrown. */
  readonly mayFollow?: (target: URL) => boolean;
}

/**
 * Follows the redirects that stay on the request's origin, as credentials go with it, and that ask for the same request
 * again. After 301, 302 or 303 a request that writes may have had its effect, so it is not repeated.
 * @param answer What `url` has answered.
 * @param discard Frees an answer that is not returned.
 * @throws OutboundError for a redirect that is not followed.
 */
export async function followRedirects<Answer extends { readonly status: number }>(
  answer: Answer,
  url: URL,
  { method = 'GET', mayFollow }: RedirectOptions,
  send: (url: URL) => Promise<Answer>,
  locationOf: (answer: Answer) => string | null | undefined,
  discard?: (answer: Answer) => unknown,
): Promise<Answer> {
  for (let count = 0; ; count++) {
    if (!REDIRECTS.has(answer.status)) return answer;
    const location = locationOf(answer);
    const target = location ? URL.parse(location, url.href) : null;
    const isRepeatable = answer.status >= 307 || method === 'GET' || method === 'HEAD';
    // A server behind a proxy that ends TLS writes http: for itself.
    if (target?.host === url.host && url.protocol === 'https:') target.protocol = url.protocol;
    const isFollowed =
      isRepeatable && target?.origin === url.origin && count < MAX_REDIRECTS && mayFollow?.(target) !== false;
    if (!isFollowed && mayFollow) return answer;
    await discard?.(answer);
    if (!isFollowed) {
      const where = target ? ` to ${target.origin}${target.pathname}` : '';
      const problem =
        count === MAX_REDIRECTS
          ? 'keeps redirecting'
          : `answered ${answer.status}, a redirect${where} that is not followed`;
      throw new OutboundError('redirect', `The server ${problem}.`, !isRepeatable);
    }
    answer = await send((url = target));
  }
}
