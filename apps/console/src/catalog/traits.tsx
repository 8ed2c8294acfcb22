import type { Tool } from '../data/answers.js';
import { Badge } from '../parts/badge.js';

export function Traits({ kind, effect, slow }: Pick<Tool, 'kind' | 'effect' | 'slow'>) {
  return (
    <div className="tags">
      <Badge>{kind === 'tool' ? effect : kind}</Badge>
      {slow && <Badge tone="busy">slow</Badge>}
    </div>
  );
}
