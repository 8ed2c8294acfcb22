export { until } from '../../../../tools/until.mjs';

/** Holds a tool at a known point: the tool awaits `pass()`, the test awaits `reached` and then calls `open()`. */
export function gate() {
  let arrive, open;
  const reached = new Promise((resolve) => (arrive = resolve));
  const opened = new Promise((resolve) => (open = resolve));
  return { reached, open, pass: () => (arrive(), opened) };
}
