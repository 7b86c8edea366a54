import { percentOf, type Tone } from "./blocks.tsx";

interface Stage {
  label: string;
  text: string;
  count: number;
  /** Where its bar starts, in the units of `count`. */
  start?: number;
  tone: Tone;
}

/** Bars on the scale of the first stage. */
export function Funnel({ label, stages }: { label: string; stages: Stage[] }) {
  const width = (count: number) => percentOf(count / stages[0].count);
  return (
    <ol class="funnel" aria-label={label}>
      {stages.map(({ label, text, count, start = 0, tone }, index) => (
        <li key={index}>
          <span>{label}</span>
          <span>{count > 0 && <i class={tone} style={{ marginLeft: width(start), width: width(count) }} />}</span>
          <span class="number">{text}</span>
        </li>
      ))}
    </ol>
  );
}
