import { useEffect, useId, useRef, type ReactNode, type SubmitEvent } from 'react';
import { useAction } from '../data/use-action.js';
import { Notice } from './notice.js';

interface Props {
  title: string;
  /** The label of the button that does it. */
  verb: string;
  isDestructive?: boolean;
  act: (form: FormData) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** Asks before something that cannot be undone. Lists move while they are live, and this does not. */
export function Confirm({ title, verb, isDestructive, act, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { run, isBusy, error } = useAction();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    run(() => act(form).then(close));
  }

  return (
    <dialog ref={dialog} className="card" aria-labelledby={id} onClose={onClose}>
      <form className="padded stack" onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {error && <Notice tone="bad">{error}</Notice>}
        <div className="row end">
          <button type="button" onClick={close}>
            Go back
          </button>
          <button className={isDestructive ? 'danger' : 'primary'} aria-busy={isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
