import { formatCount, formatShare, printable } from "../../../client/format.ts";
import { describeAudience } from "../../audiences/describe.ts";
import { Badge, Card, Meter, Notice } from "../../components/blocks.tsx";
import { Funnel } from "../../components/funnel.tsx";
import type { Space } from "../../components/spaces.tsx";
import { Actions } from "../../forms/action.tsx";
import { formatMoment } from "../../time.ts";
import { CampaignActions } from "./campaign-actions.tsx";
import type { Campaign } from "./campaign-draft.ts";
import { useMayEdit } from "./editing.ts";
import { hrefOf } from "./links.ts";
import { formatMoney } from "./money.ts";
import { type Kpis, paceStatus, type Status } from "./pacing.ts";

type Figures = Kpis["campaigns"][number];

/** In the order in which they apply. */
const FILTERS = {
  ...{ optedOut: "Opted out", suppressed: "Suppressed", heldOut: "Held out", blocked: "Blocked" },
  ...{ maxedOut: "Had it enough", capped: "Capped", resting: "Resting", quiet: "In quiet hours" },
};
const STOPPED = { paused: "Paused", ended: "Ended", deleted: "Deleted" };

/** A waterfall chart: each filter's bar starts where the one before it ended. */
function Filters({ funnel }: { funnel: NonNullable<Figures["funnel"]> }) {
  let left = funnel.audience;
  const removed = Object.entries(FILTERS).flatMap(([filter, label]) => {
    const count = funnel[filter as keyof typeof FILTERS];
    if (count === undefined) return [];
    left -= count;
    return { label, count, start: left, tone: "warn" as const, text: count > 0 ? `−${formatCount(count)}` : "0" };
  });
  const whole = (count: number) => ({ count, text: formatCount(count) });
  return (
    <Funnel
      label="Filter funnel"
      stages={[
        { label: "Audience", tone: "main", ...whole(funnel.audience) },
        ...removed,
        { label: "Eligible", tone: "second", ...whole(funnel.eligible) },
      ]}
    />
  );
}

function Spend({ figures, isFree }: { figures: Figures; isFree: boolean }) {
  const { budget, spendable, spent, held, waived, elapsed, stopped, target } = figures;
  const isLimited = !stopped && !isFree && spendable < budget;
  const whole = isLimited ? spendable : budget;
  const mark = !stopped && elapsed !== null && elapsed < 1 ? elapsed : undefined;
  const notes = [
    isFree && "Its price is 0, so the budget sets no limit.",
    spent > budget && "The budget was lowered after this was spent.",
    isLimited && `The budget is ${formatMoney(budget)}, but its audience and limits allow no more.`,
    stopped && spent < budget && "The rest of its budget does not count in Budget spent.",
    mark !== undefined && `The mark is an even pace, ${formatShare(mark, 0)} by now.`,
    held > 0 && `${formatMoney(held)} is held.`,
    waived > 0 && `Clicks worth ${formatMoney(waived)} came after the budget ran out, and were not charged.`,
  ];
  return (
    <div class="pace">
      <p>
        <strong>{formatMoney(spent)}</strong> of {formatMoney(whole)}
      </p>
      <Meter share={spent / whole} mark={stopped ? undefined : (mark ?? target)} tone={stopped ? "quiet" : "main"} />
      <p class="note">{notes.filter(Boolean).join(" ")}</p>
    </div>
  );
}

interface Props {
  space: Space;
  kpis: Kpis;
  figures: Figures;
  /** Its settings, if it exists and the day is today. */
  campaign?: Campaign;
}

function statusOf({ space, kpis, figures, campaign }: Props): Status {
  const { stopped, problem, share, target, elapsed } = figures;
  if (stopped) return { tone: "quiet", label: STOPPED[stopped] };
  if (problem || campaign?.pacer.state === "failing") return { tone: "bad", label: "Failing" };
  if (campaign?.startsAt && Date.parse(campaign.startsAt) > Date.parse(kpis.surveyed ?? ""))
    return { tone: "quiet", label: `Starts ${formatMoment(campaign.startsAt, space.timeZone)}` };
  return paceStatus(share, target, elapsed);
}

function termsOf({ pricing, delivery, webhook, advertiser, totalBudget, totalSpent = 0 }: Campaign): string {
  const channel = delivery ? "Web Push" : webhook ? "webhook" : "your own reservations";
  const terms = [
    advertiser && printable(advertiser),
    `${formatMoney(pricing.amount)} a ${pricing.per}, by ${channel}`,
    totalBudget !== undefined && `${formatMoney(totalSpent)} of ${formatMoney(totalBudget)} in all`,
  ];
  return terms.filter(Boolean).join(" · ");
}

export function CampaignCard(props: Props) {
  const { space, kpis, figures, campaign } = props;
  const { name, problem, funnel, outcomes } = figures;
  const mayEdit = useMayEdit();
  const { tone, label } = statusOf(props);
  const trouble = problem ? `Its audience cannot be read. ${problem}` : campaign?.pacer.detail;
  return (
    <Card title={name} note={campaign && termsOf(campaign)} aside={<Badge tone={tone}>{label}</Badge>}>
      {trouble && <Notice tone={tone === "bad" ? "bad" : "quiet"}>{printable(trouble)}</Notice>}
      <Spend figures={figures} isFree={campaign?.pricing.amount === 0} />
      {campaign && (
        <p class="note audience-note">
          {campaign.delivery ? "Subscribers among" : "Audience"}: {describeAudience(campaign.audience)}
        </p>
      )}
      {funnel && <Filters funnel={funnel} />}
      <dl class="outcomes">
        {Object.entries(outcomes).map(([outcome, count]) => (
          <div key={outcome}>
            <dt>{outcome}</dt>
            <dd>{formatCount(count)}</dd>
          </div>
        ))}
      </dl>
      <Actions>
        <a
          class="link-button"
          href={hrefOf("results", { campaign: name, from: kpis.day, to: kpis.day })}
          aria-label={`Results of ${name}`}
        >
          Results
        </a>
        {mayEdit && campaign && <CampaignActions space={space.name} campaign={campaign} countedAt={kpis.surveyed} />}
      </Actions>
    </Card>
  );
}
