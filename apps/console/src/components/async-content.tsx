import type { ReactNode } from 'react';
import type { Resource } from '../data/hooks.js';
import { Icon, type IconName } from './icon.js';
import { Notice } from './status.js';
import { Time } from './text.js';

/** Renders a resource's data, or else its error or a loading skeleton. */
export function AsyncContent<T>({ from, children }: { from: Resource<T>; children: (data: T) => ReactNode }) {
  const { data, error, staleSince, reload } = from;
  if (data !== undefined) {
    return (
      <>
        {staleSince !== undefined && (
          <div className="sticky">
            <Notice tone="warn">
              {error?.message ?? 'The server is slow to answer.'} What you see is no longer live. It was
              loaded <Time at={staleSince} />.
            </Notice>
          </div>
        )}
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

export function EmptyState({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children: ReactNode;
}) {
  return (
    <div className="card empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p className="muted">{children}</p>
    </div>
  );
}
