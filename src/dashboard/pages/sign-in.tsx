import { isLoopback } from "../../client/transport.ts";
import { Notice } from "../components/blocks.tsx";
import { Logo } from "../components/icons.tsx";

interface Props {
  refusal?: string;
  onSubmit(token: string, beyondThisTab: boolean): void;
}

const focus = (input: HTMLInputElement | null) => input?.focus();

export function SignIn({ refusal, onSubmit }: Props) {
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    // People paste the whole line that `serve` printed.
    const token = String(form.get("token"))
      .trim()
      .replace(/^(EDGETALLY_TOKEN=|Bearer )/, "");
    onSubmit(token, form.has("remember"));
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1>
          <Logo />
        </h1>
        <label>
          Token
          <input name="token" type="password" autocomplete="current-password" placeholder="et_…" required ref={focus} />
        </label>
        <label class="check">
          <input name="remember" type="checkbox" defaultChecked={isLoopback(location.origin)} />
          Stay signed in on this browser
        </label>
        {refusal && <Notice tone="bad">{refusal}</Notice>}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="note">
          Use the admin token, or one with the scope <code>read</code>. <code>edgetally dashboard</code> prints a link
          that signs you in.
        </p>
      </form>
    </main>
  );
}

export function Outage({ cause, onSignOut }: { cause: string; onSignOut(): void }) {
  return (
    <main class="sign-in">
      <div class="card">
        <h1>
          <Logo />
        </h1>
        <Notice tone="bad">{cause}</Notice>
        <p class="note">This page keeps trying, and opens as soon as the service answers.</p>
        <button type="button" onClick={() => onSignOut()}>
          Sign out
        </button>
      </div>
    </main>
  );
}
