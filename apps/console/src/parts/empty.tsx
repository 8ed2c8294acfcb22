import type { ReactNode } from 'react';
import { Icon, type IconName } from './icon.js';

export function Empty({ icon, title, children }: { icon: IconName; title: string; children: ReactNode }) {
  return (
    <div className="card empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p className="muted">{children}</p>
    </div>
  );
}
