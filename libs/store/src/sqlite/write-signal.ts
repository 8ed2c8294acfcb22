import { closeSync, constants, openSync, statSync, watch, writeSync, type FSWatcher } from 'node:fs';

/**
 * Tells the processes that share a store's file that one of them has written, through a file beside it that all
 * watch. The write-ahead log would not do: it changes before a commit can be seen, and not when it can.
 */
export class WriteSignal {
  /** Set once a signal has arrived. Some file systems send none, and the system may have no watches left. */
  works = false;
  private file?: number;
  private watcher?: FSWatcher;

  constructor(storePath: string, onSignal: () => void) {
    const path = `${storePath}-signal`;
    try {
      const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW;
      this.file = openSync(path, flags, statSync(storePath).mode);
      this.watcher = watch(path, () => {
        this.works = true;
        onSignal();
      }).on('error', () => (this.works = false));
    } catch {
      return;
    }
    this.send();
  }

  send(): void {
    try {
      if (this.file !== undefined) writeSync(this.file, '\n', 0);
    } catch {
      // The others find the write at their next poll.
    }
  }

  close(): void {
    this.watcher?.close();
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }
}
