import { useEffect, useState } from "preact/hooks";
import { explain } from "../state/notice.ts";

/** Runs `work` again when `inputs` change, and aborts the run before. */
export function useWork<T>(
  work: (signal: AbortSignal) => Promise<T> | undefined,
  inputs: unknown[],
) {
  const [outcome, setOutcome] = useState<{ value?: T; error?: string; isBusy?: boolean }>({});
  useEffect(() => {
    const aborter = new AbortController();
    const running = work(aborter.signal);
    const settle = (next: typeof outcome) => aborter.signal.aborted || setOutcome(next);
    setOutcome({ isBusy: running !== undefined });
    running?.then(
      (value) => settle({ value }),
      (error) => settle({ error: explain(error) }),
    );
    return () => aborter.abort();
  }, inputs);
  return outcome;
}
