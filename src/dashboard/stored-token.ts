// Where the browser keeps the token. A tab's own storage is out of other tabs' reach, so all tabs share a random
// session ID. Signing out removes it, which ends the session also in a tab that is asleep or on another site.
import { randomId } from "../client/random-id.ts";

const TOKEN_KEY = "edgetally.token";
const SESSION_KEY = "edgetally.session";

export function joinSession(): void {
  const session = localStorage.getItem(SESSION_KEY) ?? randomId();
  for (const storage of [localStorage, sessionStorage]) storage.setItem(SESSION_KEY, session);
}

export function hasSessionEnded(): boolean {
  const joined = sessionStorage.getItem(SESSION_KEY);
  return joined !== null && joined !== localStorage.getItem(SESSION_KEY);
}

export function storedToken(): { token: string; staysSignedIn: boolean } | undefined {
  if (hasSessionEnded()) sessionStorage.clear();
  const ofTab = sessionStorage.getItem(TOKEN_KEY);
  const token = ofTab ?? localStorage.getItem(TOKEN_KEY);
  return token ? { token, staysSignedIn: !ofTab } : undefined;
}

export function storeToken(token: string, staysSignedIn: boolean): void {
  forgetToken();
  (staysSignedIn ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
  joinSession();
}

/** With `only`, a token that another tab has stored since is left alone. */
export function forgetToken(only?: string): void {
  sessionStorage.clear();
  if (!only || localStorage.getItem(TOKEN_KEY) === only) localStorage.removeItem(TOKEN_KEY);
}

/** Signs out every tab. */
export function endSession(): void {
  forgetToken();
  localStorage.removeItem(SESSION_KEY);
}
