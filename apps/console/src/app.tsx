import type { Session } from './data/answers.js';
import { useResource } from './data/use-resource.js';
import { Frame } from './frame/frame.js';
import { Loaded } from './parts/loaded.js';
import { useCredential } from './session/credential.js';
import { SignIn } from './session/sign-in.js';

/** Keyed by the credential, so that nothing loaded for one person is left for the next. */
export function App() {
  return <Visit key={useCredential()} />;
}

function Visit() {
  const session = useResource<Session>('api/console/session', 15_000);
  if (!session.data) {
    return (
      <main className="door">
        <Loaded from={session}>{() => null}</Loaded>
      </main>
    );
  }
  const { data } = session;
  return data.caller.id === 'anonymous' ? <SignIn session={data} /> : <Frame session={data} />;
}
