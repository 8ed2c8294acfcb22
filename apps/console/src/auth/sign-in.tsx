import { useState, type SubmitEvent } from 'react';
import { Notice, ProgressBar } from '../components/status.js';
import { useAction } from '../data/hooks.js';
import { request } from '../data/request.js';
import type { ConsoleSession } from '../data/types.js';
import { Brand } from '../layout/brand.js';
import { signIn, signOutReason } from './credential.js';
import { startOAuthSignIn } from './oauth.js';

export function SignIn({ session: { name, issuers } }: { session: ConsoleSession }) {
  const [key, setKey] = useState('');
  const { run, isBusy, error = signOutReason() } = useAction();

  function submit(event: SubmitEvent) {
    event.preventDefault();
    const secret = key.trim();
    run(async () => {
      if (!/^[!-~]+$/.test(secret)) throw new Error('A key is ASCII without spaces. Copy it again.');
      await request('api/console/session', { as: secret });
      signIn(secret);
    });
  }

  return (
    <main className="centered">
      <Brand name={name} />
      <form className="card padded stack" onSubmit={submit}>
        <div>
          <h1>Sign in</h1>
          <p className="muted">As an operator, or as an approver.</p>
        </div>
        {error && !isBusy && <Notice tone="bad">{error}</Notice>}
        {issuers.map((issuer) => (
          <button
            key={issuer}
            type="button"
            className="primary"
            onClick={() => run(() => startOAuthSignIn(issuer))}
          >
            Continue with {issuer}
          </button>
        ))}
        {issuers.length > 0 && <p className="or">or</p>}
        <label className="field">
          <span>API key or access token</span>
          <input
            type="password"
            required
            autoFocus={issuers.length === 0}
            autoComplete="current-password"
            value={key}
            onChange={({ target }) => setKey(target.value)}
          />
        </label>
        <button className={issuers.length > 0 ? undefined : 'primary'} aria-busy={isBusy}>
          Sign in
        </button>
      </form>
      <p className="muted small">The credential stays in this tab, until you close it or sign out.</p>
    </main>
  );
}

/** Shown from the return from the issuer until it gives the token, which may take long. */
export function SigningIn({ onCancel }: { onCancel: () => void }) {
  return (
    <main className="centered">
      <div className="card empty">
        <h1>Signing in</h1>
        <p className="muted">Waiting for the issuer to confirm who you are.</p>
        <ProgressBar label="Signing in" value={0} />
        <button onClick={onCancel}>Sign in another way</button>
      </div>
    </main>
  );
}
