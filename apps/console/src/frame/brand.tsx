import mark from './mark.svg';

export function Brand({ name }: { name: string }) {
  return (
    <div className="brand">
      <img src={mark} alt="" width="28" height="28" />
      <div>
        <strong className="clip">{name}</strong>
        <span className="muted small">Tercet console</span>
      </div>
    </div>
  );
}
