import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { applyTheme } from './frame/theme.js';
import { returnFromIssuer } from './session/issuer.js';

applyTheme();
await returnFromIssuer();

const root = document.getElementById('root');
if (root) createRoot(root).render(<App />);
