// The signed-in user, and how pages load data as that user.
import { createContext } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Client, EdgetallyError, type Reply } from "../client/index.ts";
import { useReport } from "./freshness.ts";

/** After this long without a reply the page warns. */
export const OVERDUE_MS = 8000;
const LOAD_TIMEOUT_MS = 60_000;

export const clientFor = (token: string, retries = 1, timeoutMs?: number) =>
  new Client({ url: location.origin, token, retries, timeoutMs });

export interface Session {
  token: string;
  client: Client;
  access: Reply<"GET /v1/access">;
  /** Goes up whenever everything on screen should be read again. */
  revision: number;
  /** Goes up on a timer while the tab is visible. */
  tick: number;
  refresh(): void;
  signOut(refusal?: string): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = () => useContext(SessionContext) as Session;

/** While this is true, the loads inside it wait. */
export const PausedContext = createContext(false);

export interface Loaded<Data> {
  data?: Data;
  /** Why there is no data. */
  error?: Error;
  /** `data`, if there is any, is for other inputs. It stays on screen, dimmed, so that the page does not jump. */
  isLoading: boolean;
  /** `data` is for these inputs, but reading it again has failed or is overdue. */
  isStale?: boolean;
}

/** A client all of whose calls end with `signal`. */
function cancellableClient(token: string, signal: AbortSignal): Client {
  const client = clientFor(token, 1, LOAD_TIMEOUT_MS);
  const call = client.call.bind(client) as (name: string, input?: object) => Promise<never>;
  client.call = (name, ...[input]) => call(name, { signal, ...input });
  return client;
}

/** A refusal says that the old figures are wrong, as when their domain is deleted. An outage says nothing of them. */
const isOutage = (error: Error) =>
  error instanceof EdgetallyError && (error.status < 400 || error.status >= 500 || [408, 429].includes(error.status));

/** Loads when `inputs` change and at each refresh, and if it `isLive` at each tick. An outdated load is cancelled. */
export function useLoad<Data>(load: (client: Client) => Promise<Data>, inputs: unknown[], isLive = true): Loaded<Data> {
  const { token, revision, tick, signOut } = useSession();
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: Data; error?: Error; updatedMs?: number }>({});
  const [isOverdue, setOverdue] = useState(false);
  const running = useRef<AbortController | undefined>(undefined);
  const isDue = useRef(false);
  const isPaused = useContext(PausedContext);

  async function start() {
    const stop = new AbortController();
    running.current = stop;
    const timer = setTimeout(() => stop.signal.aborted || setOverdue(true), OVERDUE_MS);
    const outcome = await load(cancellableClient(token, stop.signal)).then(
      (data) => ({ data }),
      (error: Error) => ({ error }),
    );
    clearTimeout(timer);
    if (stop.signal.aborted) return;
    running.current = undefined;
    setOverdue(false);
    if ("data" in outcome) return setState({ key, data: outcome.data, updatedMs: Date.now() });
    const { error } = outcome;
    if (error instanceof EdgetallyError && error.status === 401) signOut(error.message);
    else setState((last) => (last.key === key && isOutage(error) ? { ...last, error } : { key, error }));
  }

  useLayoutEffect(() => {
    isDue.current = true;
    return () => running.current?.abort();
  }, [token, revision, key]);
  // A tick leaves a slow load to finish, and tries a failed one again.
  useLayoutEffect(() => {
    isDue.current ||= !running.current && (isLive || state.error !== undefined);
  }, [tick]);
  useLayoutEffect(() => {
    if (!isDue.current || isPaused) return;
    isDue.current = false;
    start();
  });

  const { data, updatedMs } = state;
  const isLoading = state.key !== key;
  const error = isLoading ? undefined : state.error;
  const overdue = isOverdue ? "The service is taking long to answer." : undefined;
  const trouble = data === undefined ? overdue : (error?.message ?? overdue);
  useReport(isPaused ? {} : { updatedMs: isLive || trouble ? updatedMs : undefined, trouble });
  return { data, error: data === undefined ? error : undefined, isLoading, isStale: !isLoading && Boolean(trouble) };
}
