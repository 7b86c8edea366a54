// Modal dialogs. One is open for as long as it is drawn, so each opening starts afresh.
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { printable } from "../../client/format.ts";
import { Icon } from "../components/icons.tsx";
import { useSession } from "../session.ts";
import { Button, type ButtonProps } from "./action.tsx";
import { TextField } from "./fields.tsx";
import { Form, type FormProps } from "./form.tsx";

interface DialogProps {
  title: string;
  note?: ComponentChildren;
  isWide?: boolean;
  onClose(): void;
  children?: ComponentChildren;
}

export function Dialog({ title, note, isWide, onClose, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = ref.current as HTMLDialogElement;
    dialog.showModal();
    dialog.querySelector<HTMLElement>(":is(input, select, textarea):enabled, :scope .actions button")?.focus();
    // Closing it before it is removed gives the focus back to what opened it.
    return () => dialog.close();
  }, []);
  // It stays until its work is over, or a refusal would have nowhere to show.
  const isWorking = () => ref.current?.querySelector("button[aria-busy=true]");
  function onDismissed(): void {
    if (isWorking()) ref.current?.showModal();
    // A dialog also fires `close` when it is removed, and `onClose` might then close the one that replaced it.
    else if (ref.current?.isConnected) onClose();
  }
  return (
    <dialog ref={ref} class={isWide ? "card wide" : "card"} aria-labelledby={titleId} onClose={onDismissed}>
      <div class="dialog-head">
        <div>
          <h2 id={titleId}>{printable(title)}</h2>
          {note && <p class="note">{note}</p>}
        </div>
        <button type="button" class="plain" aria-label="Close" onClick={() => isWorking() || onClose()}>
          <Icon name="close" />
        </button>
      </div>
      {children}
    </dialog>
  );
}

/** A dialog that is one form. Once that is accepted, the dialog closes and the page is read again. */
export function FormDialog({
  submit,
  kind,
  onSubmit,
  children,
  ...dialog
}: DialogProps & Omit<FormProps, "onCancel" | "otherActions">) {
  const { refresh } = useSession();
  async function accept() {
    await onSubmit();
    dialog.onClose();
    refresh();
  }
  return (
    <Dialog {...dialog}>
      <Form submit={submit} kind={kind} onSubmit={accept} onCancel={dialog.onClose}>
        {children}
      </Form>
    </Dialog>
  );
}

/** A button, and the dialog that it opens. */
export function DialogButton({
  children,
  ...button
}: ButtonProps & { children(close: () => void): ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)} />
      {isOpen && children(() => setOpen(false))}
    </>
  );
}

interface ConfirmProps extends ButtonProps {
  /** The question, such as "Revoke the token viewer?" */
  title: string;
  /** A name to type first, for a loss that is large. */
  mustType?: string;
  action(): Promise<unknown>;
  /** What will be lost. */
  children: ComponentChildren;
}

function Confirmation({ title, label, mustType, action, onClose, children }: ConfirmProps & { onClose(): void }) {
  const [typed, setTyped] = useState("");
  async function confirm() {
    if (mustType !== undefined && typed.trim() !== mustType) throw new Error(`Type ${mustType} to go on.`);
    await action();
  }
  return (
    <FormDialog title={title} submit={label} kind="danger" onSubmit={confirm} onClose={onClose}>
      <div class="stack">{children}</div>
      {mustType !== undefined && <TextField label={`Type ${mustType} to confirm`} value={typed} onChange={setTyped} />}
    </FormDialog>
  );
}

/** The button for whatever destroys something. It asks first, with the focus on Cancel. */
export function ConfirmButton(props: ConfirmProps) {
  const { label, subject, kind = "small danger" } = props;
  return (
    <DialogButton label={label} subject={subject} kind={kind}>
      {(close) => <Confirmation {...props} onClose={close} />}
    </DialogButton>
  );
}
