import { useState } from 'react';

/** Something that a person sets off: whether it is under way, and why it last failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: unknown) => setState({ isBusy: false, error: (error as Error).message }),
    );
  }
  return { ...state, run };
}
