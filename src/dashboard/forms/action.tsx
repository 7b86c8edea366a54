// Work that a person starts: it runs once at a time, and its refusal stays on screen.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { printable } from "../../client/format.ts";
import { Notice } from "../components/blocks.tsx";
import { useSession } from "../session.ts";

export function useAction() {
  const [state, setState] = useState<{ isWorking?: boolean; refusal?: string }>({});
  // State changes only at the next drawing, which a double click can come before.
  const isRunning = useRef(false);
  async function run(work: () => unknown): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isWorking: true });
    try {
      await work();
      setState({});
    } catch (error) {
      setState({ refusal: (error as Error).message });
    }
    isRunning.current = false;
  }
  return { ...state, run };
}

export function Refusal({ message }: { message?: string }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.scrollIntoView({ block: "nearest" }), [message]);
  return message ? (
    <div ref={box} class="refusal">
      <Notice tone="bad">{printable(message)}</Notice>
    </div>
  ) : null;
}

export interface ButtonProps {
  label: string;
  /** What a screen reader adds to the label where many rows have this button, such as the row's name. */
  subject?: string;
  kind?: "primary" | "danger" | "small" | "small danger";
}

interface Props extends ButtonProps {
  type?: "button" | "submit";
  isWorking?: boolean;
  onClick?(): void;
}

/** While it works it is not `disabled`, because a disabled button loses the focus. */
export function Button({ label, subject, kind, type = "button", isWorking, onClick }: Props) {
  return (
    <button
      type={type}
      class={kind}
      aria-label={subject && `${label} ${printable(subject)}`}
      aria-disabled={isWorking}
      aria-busy={isWorking}
      onClick={onClick}
    >
      {label}
    </button>
  );
}

/** Does one thing that needs no question, and then has the page read again. */
export function ActionButton({ action, ...button }: ButtonProps & { action(): Promise<unknown> }) {
  const { refresh } = useSession();
  const { run, isWorking, refusal } = useAction();
  return (
    <>
      <Button {...button} isWorking={isWorking} onClick={() => run(() => action().then(refresh))} />
      <Refusal message={refusal} />
    </>
  );
}

export const Actions = ({ children }: { children: ComponentChildren }) => <div class="actions">{children}</div>;
