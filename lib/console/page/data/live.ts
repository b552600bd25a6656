import { useEffect, useRef, useState } from "preact/hooks";
import { InputError } from "../../../model/errors.js";
import { Cell } from "./cell.js";

const PAUSE_MS = 1000;
const TYPING_MS = 200;
const wake = new Cell(undefined);

interface Live<Value> {
  value?: Value;
  refusal?: string;
  /** It is true while the value is still that of an earlier key. */
  isStale: boolean;
}

/** Makes everything on the page refresh at once. */
export function refresh(): void {
  wake.set(undefined);
}

/**
 * Reads a value repeatedly while the tab is visible, and starts again when `key` changes. The last value is
 * kept during an outage. `pauseAfter` gives the time until the next read, which may be `Infinity`.
 */
export function useLive<Value>(
  key: string,
  read: (signal: AbortSignal) => Promise<Value>,
  pauseAfter?: (value: Value) => number | undefined,
): Live<Value> {
  const [live, setLive] = useState<Omit<Live<Value>, "isStale"> & { key?: string }>({});
  const latest = useRef({ read, pauseAfter });
  latest.current = { read, pauseAfter };

  useEffect(() => {
    const stopping = new AbortController();
    const { signal } = stopping;
    let woken = false;
    let resume = (): void => {};
    const rouse = (): void => {
      woken = true;
      resume();
    };
    const readOnce = async (): Promise<number> => {
      const began = performance.now();
      try {
        const value = await latest.current.read(signal);
        if (!signal.aborted) setLive({ key, value });
        // A value that is slow to read is read less often.
        return latest.current.pauseAfter?.(value) ?? Math.max(PAUSE_MS, performance.now() - began);
      } catch (error) {
        if (error instanceof InputError && !signal.aborted) setLive({ key, refusal: error.message });
        return PAUSE_MS;
      }
    };
    const loop = async (): Promise<void> => {
      while (!signal.aborted) {
        woken = false;
        const pause = await readOnce();
        if (woken) continue;
        await new Promise<void>((resolve) => {
          resume = resolve;
          if (Number.isFinite(pause) && !document.hidden) setTimeout(resolve, pause);
        });
      }
    };
    void loop();
    const stopListening = wake.listen(rouse);
    document.addEventListener("visibilitychange", rouse);
    return () => {
      stopping.abort();
      stopListening();
      document.removeEventListener("visibilitychange", rouse);
    };
  }, [key]);
  return { ...live, isStale: live.key !== key };
}

/** Returns a text once the user has stopped changing it, so that each key that is pressed does not cost a call. */
export function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
