import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { EdgetallyError } from "../client/index.ts";
import { isLoopback } from "../client/transport.ts";
import { replace, useRoute } from "./location.ts";
import { clientFor, OVERDUE_MS, type Session } from "./session.ts";
import { endSession, forgetToken, hasSessionEnded, joinSession, storedToken, storeToken } from "./stored-token.ts";

const RETRY_MS = 3000;

type State =
  | { name: "out"; refusal?: string }
  /** `outage` says why the token could not be checked yet. The check is repeated until it has an answer. */
  | { name: "checking"; token: string; staysSignedIn: boolean; outage?: string }
  | ({ name: "in" } & Pick<Session, "token" | "client" | "access">);

function firstState(): State {
  const stored = storedToken();
  return stored ? { name: "checking", ...stored } : { name: "out" };
}

/** Signs in with the stored token, one in the address or one from the form. */
export function useSigningIn() {
  const linkedToken = useRoute().query.token;
  const [state, setState] = useState(firstState);
  const signIn = (token: string, staysSignedIn: boolean) => setState({ name: "checking", token, staysSignedIn });

  /** With a `refusal` it is the service that turned this tab's token down, and other tabs may have good ones. */
  function signOut(refusal?: string) {
    if (refusal === undefined) endSession();
    else forgetToken(state.name === "in" ? state.token : undefined);
    setState({ name: "out", refusal });
  }

  useLayoutEffect(() => {
    if (!linkedToken) return;
    replace({ token: undefined });
    signIn(linkedToken, isLoopback(location.origin));
  }, [linkedToken]);

  useLayoutEffect(() => {
    if (state.name !== "checking") return;
    const { token, staysSignedIn, outage } = state;
    // Signing out must also reach a tab that is still waiting for the service.
    if (!outage) joinSession();
    const stop = new AbortController();
    const check = async () => {
      try {
        const access = await clientFor(token, 0, OVERDUE_MS).call("GET /v1/access", { signal: stop.signal });
        stop.signal.throwIfAborted();
        storeToken(token, staysSignedIn);
        setState({ name: "in", token, client: clientFor(token), access });
      } catch (error) {
        if (stop.signal.aborted) return;
        if (error instanceof EdgetallyError && error.status !== 401) setState({ ...state, outage: error.message });
        else signOut((error as Error).message);
      }
    };
    const timer = setTimeout(check, outage ? RETRY_MS : 0);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [state]);

  useEffect(() => {
    const follow = () => {
      if (!hasSessionEnded()) return;
      sessionStorage.clear();
      setState({ name: "out" });
    };
    for (const type of ["storage", "pageshow"]) addEventListener(type, follow);
  }, []);

  return { state, signIn, signOut };
}
