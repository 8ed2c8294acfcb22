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
  /** What came of it. With this, the dialog stays open afterwards, for it to be read. */
  report?: ReactNode;
  children: ReactNode;
}

/** Longer than the half second within which systems count two clicks as a double click. */
const ARMING_MS = 600;

/**
 * Asks before something that cannot be undone. A live list can shift under the pointer, but a dialog cannot. It may
 * open under a finger that is still tapping, so it accepts nothing until the taps have stopped for a moment.
 */
export function ConfirmDialog(props: Props) {
  const { title, confirmLabel, isDestructive, onConfirm, onClose, report, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const { run, isBusy, error } = useAction();
  const close = () => dialog.current?.close();
  useEffect(() => dialog.current?.showModal(), []);

  const [isDone, setDone] = useState(false);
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
    run(() => onConfirm(form).then('report' in props ? () => setDone(true) : close));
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
      {isDone ? (
        <div className="padded stack">
          <h2 id={id}>Done</h2>
          <div role="status">{report}</div>
          <div className="row end">
            <button autoFocus onClick={close}>
              Close
            </button>
          </div>
        </div>
      ) : (
        <form className={isArmed ? 'padded stack' : 'padded stack unarmed'} onSubmit={submit}>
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
      )}
    </dialog>
  );
}
