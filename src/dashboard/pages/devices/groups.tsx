// What the reports share: the groups of a breakdown, and the warning about short counts.
import { valueLabel } from "../../audiences/describe.ts";
import { Notice, type Tone } from "../../components/blocks.tsx";
import { hrefWith } from "../../location.ts";
import { type Scope, within } from "./scope.ts";

/** The colours of the largest groups. */
export const GROUP_TONES: Tone[] = ["main", "second", "warn", "bad"];

export const largestFirst = <Group,>(groups: Group[], sizeOf: (group: Group) => number) =>
  groups.toSorted((a, b) => sizeOf(b) - sizeOf(a));

/** A row's name, as a link that narrows the page to that group. */
export function GroupName({ scope: { audience, by = "" }, value }: { scope: Scope; value: string | null }) {
  const narrowed = JSON.stringify(within(audience, { property: { [by]: value } }));
  return (
    <th scope="row" class="group-name">
      <a class="link" href={hrefWith({ audience: narrowed, by: undefined })}>
        {valueLabel(value)}
      </a>
    </th>
  );
}

export const ShortNotice = ({ counts }: { counts: { short?: true }[] }) =>
  counts.some(({ short }) => short) ? (
    <Notice tone="bad">Some of these counts are too low: the space was full or paused, and turned devices away.</Notice>
  ) : null;
