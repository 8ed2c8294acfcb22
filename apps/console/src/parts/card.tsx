import { useId, type ReactNode } from 'react';

interface Props {
  title: string;
  /** Beside the title: whose figures these are, or a control. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Card({ title, aside, children }: Props) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <div className="muted small">{aside}</div>
      </header>
      {children}
    </section>
  );
}
