import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { finishOAuthSignIn } from './auth/oauth.js';
import { SigningIn } from './auth/sign-in.js';
import { applyTheme } from './layout/theme.js';

applyTheme();
const root = createRoot(document.getElementById('root') ?? document.body);

const abandoned = new AbortController();
const signingIn = finishOAuthSignIn(abandoned.signal);
if (signingIn) {
  root.render(<SigningIn onCancel={() => abandoned.abort()} />);
  await signingIn;
}
root.render(<App />);
