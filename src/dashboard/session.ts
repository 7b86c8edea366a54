import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { Client, EdgetallyError, type Reply } from "../client/index.ts";

const TOKEN_KEY = "edgetally.token";

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);

export function forgetToken(): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
}

export function storeToken(token: string, staysSignedIn: boolean): void {
  forgetToken();
  (staysSignedIn ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export const clientFor = (token: string, retries = 1) => new Client({ url: location.origin, token, retries });

export interface Session {
  token: string;
  client: Client;
  access: Reply<"GET /v1/access">;
  /** Rises whenever everything on screen should be read again. */
  revision: number;
  /** Rises on a timer while the tab is visible. */
  tick: number;
  refresh(): void;
  signOut(reason?: string): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = () => useContext(SessionContext) as Session;

export interface Loaded<Data> {
  data?: Data;
  error?: Error;
  /** `data`, if there is any, is for other inputs. It stays on screen, dimmed, so that the page does not jump. */
  isLoading: boolean;
}

/** Loads when `inputs` change and at each refresh, and if it `isLive` at each tick. Only the latest load's reply is kept. */
export function useLoad<Data>(load: (client: Client) => Promise<Data>, inputs: unknown[], isLive = true): Loaded<Data> {
  const { client, revision, tick, signOut } = useSession();
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: Data; error?: Error }>({});
  const latest = useRef(0);
  useEffect(() => {
    const request = ++latest.current;
    load(client).then(
      (data) => request === latest.current && setState({ key, data }),
      (error) => {
        if (error instanceof EdgetallyError && error.status === 401) signOut(error.message);
        else if (request === latest.current) setState({ key, error });
      },
    );
  }, [client, revision, isLive && tick, key]);
  const isLoading = state.key !== key;
  return { data: state.data, error: isLoading ? undefined : state.error, isLoading };
}
