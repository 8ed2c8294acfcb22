/** Runs `work` again and again, `interval` ms after each time, until the returned function is called. */
export function repeat(interval: number, work: () => Promise<void>): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let current: Promise<void>;
  let stopped = false;
  const next = () => {
    current = work().finally(() => {
      if (!stopped) timer = setTimeout(next, interval);
    });
  };
  next();
  return () => {
    stopped = true;
    clearTimeout(timer);
    return current;
  };
}
