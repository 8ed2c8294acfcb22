import { QueryClientProvider } from '@tanstack/react-query';
import { useState } from 'react';
import type { ConsoleSession } from './data/types.js';
import { createQueryClient, useResource } from './data/hooks.js';
import { AppLayout } from './layout/app-layout.js';
import { AsyncContent } from './components/async-content.js';
import { useCredential } from './auth/credential.js';
import { SignIn } from './auth/sign-in.js';

/** Keyed by the credential, so that nothing loaded for one person is left for the next. */
export function App() {
  return <WithQueryClient key={useCredential()} />;
}

function WithQueryClient() {
  const [client] = useState(createQueryClient);
  return (
    <QueryClientProvider client={client}>
      <SessionGate />
    </QueryClientProvider>
  );
}

function SessionGate() {
  const session = useResource<ConsoleSession>('api/console/session', 15_000);
  if (!session.data) {
    return (
      <main className="centered">
        <AsyncContent from={session}>{() => null}</AsyncContent>
      </main>
    );
  }
  const { data } = session;
  return data.caller.id === 'anonymous' ? <SignIn session={data} /> : <AppLayout session={data} />;
}
