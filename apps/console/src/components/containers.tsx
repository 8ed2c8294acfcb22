import { useEffect, useId, useState, type ReactNode } from 'react';
import { linkTo, type Query } from '../data/route.js';

interface CardProps {
  title: string;
  /** Shown beside the title: the scope of the figures, or a control. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Card({ title, aside, children }: CardProps) {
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

interface PageHeaderProps {
  title: string;
  /** The listing that this page is an item of. Its rows pass their filters on in the link, so `query` has them. */
  parent?: { label: string; page: string; query?: Query };
  description?: ReactNode;
  /** The page's action buttons. */
  children?: ReactNode;
}

export function PageHeader({ title, parent, description, children }: PageHeaderProps) {
  useEffect(() => {
    document.title = `${title} · Tercet`;
  }, [title]);
  return (
    <header className="heading">
      <div>
        <div className="breadcrumbs">
          {parent && <a href={linkTo(parent.page, undefined, parent.query)}>{parent.label}</a>}
          <h1>{title}</h1>
        </div>
        {description && <p className="muted">{description}</p>}
      </div>
      {children && <div className="row">{children}</div>}
    </header>
  );
}

/** Labelled values. Empty ones are left out. */
export function DescriptionList({ items }: { items: Readonly<Record<string, ReactNode>> }) {
  return (
    <dl className="description-list">
      {Object.entries(items)
        .filter(([, value]) => Boolean(value))
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** Renders its contents only once it is opened, since there may be thousands of these, each with a large value. */
export function Disclosure({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}
