import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { api, watch } from "./api.ts";
import { toast } from "./components/toasts.ts";

export interface Loading<T> {
  data?: T;
  error?: Error;
  busy: boolean;
  /** Loads again, and keeps showing what it has meanwhile. */
  reload(): void;
}

/** What `GET url` answers. A late answer for an earlier URL is dropped. No URL loads nothing. */
export function useApi<T>(url: string | undefined): Loading<T> {
  const [state, setState] = useState<{ url?: string; data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  // Not `useEffect`, which would hold each request back until after the next frame.
  useLayoutEffect(() => {
    let wanted = true;
    if (url === undefined) setState({});
    else {
      api.get<T>(url).then(
        (data) => wanted && setState({ url, data }),
        (error) => wanted && setState((old) => ({ ...(old.url === url && old), url, error })),
      );
    }
    return () => void (wanted = false);
  }, [url, round]);
  const { data, error } = state;
  return { data, error, busy: state.url !== url, reload: () => setRound((n) => n + 1) };
}

/** Calls `reload` a moment after the stream at `url` has news, and so at most once a moment. */
export function useReloadOn(url: string, reload: () => void, momentMs: number): void {
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const soon = (): void =>
      void (timer ??= setTimeout(() => (timer = undefined, reload()), momentMs));
    const stop = watch(url, { onOpen: soon, onEvent: soon, onLost: soon });
    return () => (stop(), clearTimeout(timer));
  }, [url]);
}

/** Runs one piece of work at a time, and says whether it is under way. A failure is a toast. */
export function useWork(
  onError = (error: Error): void => toast(error.message, "bad"),
): [busy: boolean, run: (work: () => unknown) => Promise<void>] {
  const [busy, setBusy] = useState(false);
  return [busy, async (work) => {
    if (busy) return;
    setBusy(true);
    try {
      await work();
    } catch (error) {
      onError(error as Error);
    } finally {
      setBusy(false);
    }
  }];
}
