import { HOUR_MS } from "../../../platform/units.ts";
import { Choices } from "../../components/blocks.tsx";
import { Dialog, DialogButton } from "../../forms/dialog.tsx";
import { TextField, useFields } from "../../forms/fields.tsx";
import { Form } from "../../forms/form.tsx";
import { go } from "../../location.ts";
import { formatClock, formatDay, formatMoment, fromLocal, OWN_ZONE, toLocal } from "../../time.ts";
import type { Scope } from "./scope.ts";
import { spellTime, WINDOW_LABELS } from "./windows.ts";

const LIMITS = { type: "datetime-local", required: true, min: "1970-01-02T00:00", max: "9999-12-30T00:00" } as const;

export function formatSpan(from: string, to: string, zone: string): string {
  const isOneDay = formatDay(from, zone) === formatDay(to, zone);
  return `${formatMoment(from, zone)} to ${(isOneDay ? formatClock : formatMoment)(to, zone)}`;
}

function SpanForm({ scope: { span, whole, zone }, onClose }: { scope: Scope; onClose(): void }) {
  const toMs = Date.parse(span.to ?? whole.to ?? "") || Date.now();
  const fromMs = Date.parse(span.from ?? whole.from ?? "") || toMs - HOUR_MS;
  const { values, bind } = useFields({ from: toLocal(fromMs, zone), to: toLocal(toMs, zone) });
  function show() {
    const [from, to] = [values.from, values.to].map((text) => spellTime(fromLocal(text, zone)));
    if (to <= from) throw new Error("The span must end later than it begins.");
    onClose();
    go({ from, to });
  }
  return (
    <Dialog title="Type a span" note={`Times are in ${zone}`} onClose={onClose}>
      <Form submit="Show" onSubmit={show} onCancel={onClose}>
        <TextField label="From" {...LIMITS} {...bind("from")} />
        <TextField label="To" {...LIMITS} {...bind("to")} />
      </Form>
    </Dialog>
  );
}

export function SpanControls({ scope }: { scope: Scope }) {
  const clears = { from: undefined, to: undefined };
  return (
    <>
      <Choices label="Window" name="window" value={scope.window} options={WINDOW_LABELS} clears={clears} />
      <DialogButton label="Type a span">{(close) => <SpanForm scope={scope} onClose={close} />}</DialogButton>
    </>
  );
}

/** Offers UTC, the viewer's zone, and the zone of a link that someone elsewhere sent. */
export function ZoneChoices({ zone }: { zone: string }) {
  const zones = [...new Set(["UTC", OWN_ZONE, zone])];
  const options = Object.fromEntries(zones.map((name) => [name, name.replace(/.*\//, "").replaceAll("_", " ")]));
  return zones.length > 1 ? <Choices label="Time zone" name="zone" value={zone} options={options} /> : null;
}
