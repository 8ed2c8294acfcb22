import type { ReactNode } from 'react';
import type { Resource } from '../data/use-resource.js';
import { Icon } from './icon.js';
import { Notice } from './notice.js';

/** Shows a resource once it is there, and until then that it is loading or why it is not. */
export function Loaded<T>({ from, children }: { from: Resource<T>; children: (data: T) => ReactNode }) {
  const { data, error, reload } = from;
  if (data !== undefined) {
    return (
      <>
        {error && <Notice tone="warn">{error.message} What you see is no longer live.</Notice>}
        {children(data)}
      </>
    );
  }
  if (error) {
    return (
      <div className="card empty bad" role="alert">
        <Icon name="alert" />
        <h2>This cannot be shown</h2>
        <p className="muted">{error.message}</p>
        <button onClick={reload}>Try again</button>
      </div>
    );
  }
  return (
    <div className="card skeleton" role="progressbar" aria-label="Loading">
      <i />
      <i />
      <i />
      <i />
    </div>
  );
}
