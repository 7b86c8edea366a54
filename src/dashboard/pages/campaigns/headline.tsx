import { formatCount, plural } from "../../../client/format.ts";
import { Badge, Meter, Stat } from "../../components/blocks.tsx";
import { formatMoney } from "./money.ts";
import { formatAttained, formatMultiple, type Kpis, MULTIPLE_ROOM, overallMultiple, paceStatus } from "./pacing.ts";

interface KpiProps {
  label: string;
  value: number | null;
  target: number;
  elapsed: number | null;
  /** The value at the end of the bar. */
  full?: number;
  format?: (value: number) => string;
  note: string;
}

function Kpi({ label, value, target, elapsed, full = 1, format = formatAttained, note }: KpiProps) {
  const status = paceStatus(value, target, elapsed);
  return (
    <Stat label={label} value={value === null ? undefined : format(value)} note={note}>
      <span class="against">
        target {format(target).replace(".0", "")} <Badge tone={status.tone}>{status.label}</Badge>
      </span>
      <Meter share={(value ?? 0) / full} mark={target / full} />
    </Stat>
  );
}

export function Headline({ kpis: { spend, reach, campaigns, publishers, elapsed } }: { kpis: Kpis }) {
  const target = publishers[0]?.target ?? 2;
  const met = publishers.filter(({ multiple }) => (multiple ?? 0) >= target).length;
  const stopped = campaigns.filter((each) => each.stopped).length;
  const waived = campaigns.reduce((sum, each) => sum + each.waived, 0);
  const spendNotes = [
    `${formatMoney(spend.spent)} of the ${formatMoney(spend.spendable)} that can be spent`,
    stopped > 0 && `with ${plural(stopped, "campaign")} stopped`,
    waived > 0 && `and ${formatMoney(waived)} of clicks waived`,
  ];
  return (
    <dl class="stats kpis">
      <Kpi
        label="Budget spent"
        value={stopped === campaigns.length ? null : spend.share}
        target={spend.target}
        elapsed={spend.due / spend.spendable}
        note={spendNotes.filter(Boolean).join(", ")}
      />
      <Kpi
        label="Devices reached"
        value={reach.share}
        target={reach.target}
        elapsed={elapsed}
        note={`${formatCount(reach.reached)} of ${plural(reach.reachable, "reachable device")}`}
      />
      <Kpi
        label="Publisher revenue to capacity"
        value={overallMultiple(publishers)}
        {...{ target, elapsed, full: target * MULTIPLE_ROOM, format: formatMultiple }}
        note={`${met} of ${plural(publishers.length, "publisher")} at target`}
      />
    </dl>
  );
}
