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
export async function finishOAuthSignIn(): Promise<void> {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (!answer.state) return;
  const pending = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{}') as {
    ticket?: string;
    hash?: string;
  };
  const { ticket, hash = '' } = pending;
  sessionStorage.removeItem(STORAGE_KEY);
  history.replaceState(null, '', location.pathname + hash);
  if (!ticket) return;
  try {
    signIn(
      (
        await request<ConsoleAnswers['token']>('api/console/token', {
          body: { ticket, answer },
          effect: 'read',
        })
      ).token,
    );
  } catch (error) {
    signOut((error as Error).message);
  }
}
