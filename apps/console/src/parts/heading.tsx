import { useEffect, type ReactNode } from 'react';
import { linkTo, type Query } from '../data/route.js';

interface Props {
  title: string;
  /** The listing that this page is an item of. */
  under?: { label: string; page: string; query?: Query };
  about?: ReactNode;
  /** Its actions. */
  children?: ReactNode;
}

export function Heading({ title, under, about, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Tercet`;
  }, [title]);
  return (
    <header className="heading">
      <div>
        <div className="trail">
          {under && <a href={linkTo(under.page, undefined, under.query)}>{under.label}</a>}
          <h1>{title}</h1>
        </div>
        {about && <p className="muted">{about}</p>}
      </div>
      {children && <div className="row">{children}</div>}
    </header>
  );
}
