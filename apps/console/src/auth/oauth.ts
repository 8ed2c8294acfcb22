import type { ConsoleAnswers } from '#admin';
import { request } from '../data/request.js';
import { signIn, signOut } from './credential.js';

const STORAGE_KEY = 'tercet.sign-in';

export async function startOAuthSignIn(issuer: string): Promise<void> {
  const body = { issuer, redirect_uri: location.origin + location.pathname };
  const { url, ticket } = await request<ConsoleAnswers['signIn']>('api/console/sign-in', {
    body,
    effect: 'read',
  });
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ticket, hash: location.hash }));
  location.assign(url);
}

/** Finishes a sign-in that this tab began. A redirect that it did not ask for is ignored. */
export function finishOAuthSignIn(signal: AbortSignal): Promise<void> | undefined {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (!answer.state) return undefined;
  const pending = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{}') as {
    ticket?: string;
    hash?: string;
  };
  const { ticket, hash = '' } = pending;
  sessionStorage.removeItem(STORAGE_KEY);
  history.replaceState(null, '', location.pathname + hash);
  if (!ticket) return undefined;
  const body = { ticket, answer };
  return request<ConsoleAnswers['token']>('api/console/token', { body, effect: 'read', signal }).then(
    ({ token }) => signIn(token),
    (error: unknown) => signOut(signal.aborted ? undefined : (error as Error).message),
  );
}
