import {
  useEffect,
  useId,
  useRef,
  useState,
  type KeyboardEvent,
  type ReactNode,
  type SubmitEvent,
} from 'react';
import { useAction } from '../data/hooks.js';
import { Notice } from './status.js';

interface Props {
  title: string;
  confirmLabel: string;
  isDestructive?: boolean;
  onConfirm: (form: FormData) => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** Longer than the half second within which systems count two clicks as a double click. */
const ARMING_MS = 600;

/**
 * Asks before something that cannot be undone. A live list can shift under the pointer, but a dialog cannot. It may
 * open under a finger that is still tapping, so it accepts nothing until the taps have stopped for a moment.
 */
export function ConfirmDialog({ title, confirmLabel, isDestructive, onConfirm, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { run, isBusy, error } = useAction();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);

  const [isArmed, setArmed] = useState(false);
  const [earlyPresses, setEarlyPresses] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, [earlyPresses]);

  function onPress() {
    if (!isArmed) setEarlyPresses(earlyPresses + 1);
  }

  function ignoreHeldEnter(event: KeyboardEvent) {
    if (event.key === 'Enter' && event.repeat) event.preventDefault();
  }

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (!isArmed) return;
    const form = new FormData(event.currentTarget);
    run(() => onConfirm(form).then(close));
  }

  return (
    <dialog
      ref={dialog}
      className="card"
      aria-labelledby={id}
      onClose={onClose}
      onPointerDown={onPress}
      onKeyDown={ignoreHeldEnter}
    >
      <form className="padded stack" onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {error && <Notice tone="bad">{error}</Notice>}
        <div className="row end">
          <button type="button" onClick={close}>
            Go back
          </button>
          <button
            className={isDestructive ? 'danger' : 'primary'}
            aria-disabled={!isArmed}
            aria-busy={isBusy}
          >
            {confirmLabel}
          </button>
        </div>
      </form>
    </dialog>
  );
}
