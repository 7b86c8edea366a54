import type { ComponentChildren } from "preact";
import { Actions, Button, type ButtonProps, Refusal, useAction } from "./action.tsx";

export interface FormProps {
  /** The label of the button that submits. */
  submit: string;
  kind?: ButtonProps["kind"];
  /** What it throws is shown beside the button, and the fields keep their values. */
  onSubmit(): unknown;
  onCancel?(): void;
  /** Buttons that stand before the one that submits. */
  otherActions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Form({ submit, kind = "primary", onSubmit, onCancel, otherActions, children }: FormProps) {
  const { run, isWorking, refusal } = useAction();
  return (
    <form
      class="stack form"
      onSubmit={(event) => {
        event.preventDefault();
        // A form in a dialog may be inside the form that opened it.
        event.stopPropagation();
        run(onSubmit);
      }}
    >
      {children}
      <Refusal message={refusal} />
      <Actions>
        {onCancel && <Button label="Cancel" onClick={() => isWorking || onCancel()} />}
        {otherActions}
        <Button type="submit" label={submit} kind={kind} isWorking={isWorking} />
      </Actions>
    </form>
  );
}
