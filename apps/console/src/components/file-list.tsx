import { fileSize } from '../data/format.js';
import { Identifier } from './text.js';

/** A link to a stored file expires, so the task that has one is read again this often. */
export const RENEW_LINKS_MS = 60_000;

export interface ListedFile {
  readonly name?: string;
  readonly media_type?: string;
  readonly size?: number;
  /** Only one that Tercet made: an address from a tool never becomes a link. */
  readonly url?: string;
}

export function FileList({ files }: { files: readonly ListedFile[] }) {
  return (
    <ul className="task-parts" aria-label="Files">
      {files.map(({ name, media_type, size, url }, index) => (
        <li key={index}>
          <div>
            <a href={url} download={name ?? ''} target="_blank" rel="noreferrer">
              <Identifier>{name ?? 'Unnamed'}</Identifier>
            </a>
            <p className="muted">{media_type}</p>
          </div>
          <span className="muted">{size !== undefined && fileSize(size)}</span>
        </li>
      ))}
    </ul>
  );
}
