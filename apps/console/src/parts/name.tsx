import { reveal } from '../data/format.js';

/** An identifier that someone else chose. @param clip Keeps it to one line. */
export function Name({ children, clip }: { children: string; clip?: boolean }) {
  const text = reveal(children);
  return (
    <bdi className={clip ? 'name clip' : 'name'} title={clip ? text : undefined}>
      {text}
    </bdi>
  );
}
