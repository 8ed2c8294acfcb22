import { Badge } from '../parts/badge.js';
import { Name } from '../parts/name.js';

const MOST_NAMED = 4;

interface Props {
  to: readonly string[];
  via: readonly string[];
  shells: readonly string[];
  held?: boolean;
}

/** One rule: the shells that it opens, and to whom. */
export function Grant({ to, via, shells, held }: Props) {
  return (
    <div className="grant">
      <span className="shells" role="img" aria-label={`On ${via.join(', ') || 'no shell'}`}>
        {shells.map((shell) => (
          <span key={shell} className={via.includes(shell) ? 'on' : undefined}>
            {shell}
          </span>
        ))}
      </span>
      <Name>{to.slice(0, MOST_NAMED).join(', ')}</Name>
      {to.length > MOST_NAMED && <span className="muted">and {to.length - MOST_NAMED} more</span>}
      {held && <Badge tone="warn">approval</Badge>}
    </div>
  );
}
