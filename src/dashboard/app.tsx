import { useEffect, useState } from "preact/hooks";
import { Outage, SignIn } from "./pages/sign-in.tsx";
import { SessionContext } from "./session.ts";
import { Shell } from "./shell.tsx";
import { useSigningIn } from "./signing-in.ts";

const REFRESH_MS = 30_000;

/** A counter that goes up on a timer while the tab is visible, and when the tab or the network comes back. */
function useTick(): number {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const advance = () => document.hidden || setTick((count) => count + 1);
    setInterval(advance, REFRESH_MS);
    for (const type of ["visibilitychange", "online"]) addEventListener(type, advance);
  }, []);
  return tick;
}

export function App() {
  const { state, signIn, signOut } = useSigningIn();
  const [revision, setRevision] = useState(0);
  const tick = useTick();
  const refresh = () => setRevision((count) => count + 1);

  if (state.name === "out") return <SignIn refusal={state.refusal} onSubmit={signIn} />;
  if (state.name === "checking") return state.outage ? <Outage cause={state.outage} onSignOut={signOut} /> : null;
  return (
    <SessionContext.Provider value={{ ...state, revision, tick, refresh, signOut }}>
      <Shell />
    </SessionContext.Provider>
  );
}
