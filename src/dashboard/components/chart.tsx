import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Card, Legend, type Tone } from "./blocks.tsx";
import { useColumnCursor } from "./column-cursor.ts";

const MARGIN = { top: 10, right: 4, bottom: 24, left: 52 };
const LABEL_WIDTH = 84;

interface Series {
  label: string;
  tone: Tone;
  /** `null` where there is nothing to measure, which leaves a gap in a line. */
  values: (number | null)[];
  /** Where its entry in the legend leads, and the figure beside that. */
  href?: string;
  total?: string;
}

interface Column {
  /** Under the axis, and in the readout. */
  tick: string;
  title: string;
  /** Ticks go to the columns whose number here is a multiple of a round step. */
  ordinal: number;
}

interface ChartProps {
  title: string;
  note?: string;
  /** Bars are stacked. */
  kind: "bars" | "lines";
  columns: Column[];
  /** The distances between ticks to choose from, in columns. */
  tickSteps: number[];
  series: Series[];
  format: (value: number) => string;
  formatTick?: (value: number) => string;
  height?: number;
  /** The least step of the value axis: 1 for counts. */
  leastStep?: number;
  /** Draws dashed lines and outlined bars. */
  isEstimate?: boolean;
  /** Called with the columns that were clicked, tapped, dragged over or chosen with the keyboard. */
  onPick?: (first: number, last: number) => void;
}

/** Round values from 0 that reach `most` in at most four steps. */
function valueTicks(most: number, leastStep: number): number[] {
  const rough = Math.max(most / 4, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step =
    power * ([1, 2, 2.5, 5].find((each) => each * power >= rough && (each !== 2.5 || power !== leastStep)) ?? 10);
  return Array.from({ length: Math.max(1, Math.ceil(most / step - 1e-9)) + 1 }, (_, index) => index * step);
}

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current as HTMLDivElement;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    setWidth(element.clientWidth);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/** The readout stands beside the cursor, as far as the chart has room. */
const beside = (offset: number) => `min(${offset + 14}px, 100% - 11rem)`;

type Scale = (value: number) => number;

function Bars({ series, x, y, slot }: { series: Series[]; x: Scale; y: Scale; slot: number }) {
  const width = Math.min(56, slot > 4 ? slot * 0.74 : slot * 0.9);
  const floors: number[] = [];
  return series.map(({ label, tone, values }) => {
    const boxes = values.map((value, index) => {
      if (!value) return "";
      const floor = floors[index] ?? 0;
      floors[index] = floor + value;
      return `M${x(index) - width / 2} ${y(floor)}V${y(floor + value)}h${width}V${y(floor)}z`;
    });
    return <path key={label} class={`fill ${tone}`} d={boxes.join("")} />;
  });
}

function Lines({ series, x, y }: { series: Series[]; x: Scale; y: Scale }) {
  return series.map(({ label, tone, values }, order) => {
    const runs: number[][] = [];
    values.forEach((value, index) => {
      if (value === null) return;
      if (index === 0 || values[index - 1] === null) runs.push([]);
      runs[runs.length - 1].push(index);
    });
    const lineOf = (run: number[]) => `M${run.map((index) => `${x(index)} ${y(values[index] ?? 0)}`).join("L")}`;
    const lone = runs.filter((run) => run.length === 1);
    return (
      <g key={label} class={tone}>
        {order === 0 && <path class="area" d={runs.map((run) => `${lineOf(run)}V${y(0)}H${x(run[0])}z`).join("")} />}
        <path class="line" d={runs.map(lineOf).join("")} />
        <path class="line dots" d={lone.map((run) => `${lineOf(run)}h0`).join("")} />
      </g>
    );
  });
}

/** Values over time. A pointer or the arrow keys read out one column. */
export function Chart(props: ChartProps) {
  const {
    title,
    note,
    kind,
    columns,
    tickSteps,
    series,
    format,
    formatTick = format,
    height = 170,
    leastStep = 1,
    isEstimate,
    onPick,
  } = props;
  const [ref, width] = useWidth();
  const last = columns.length - 1;
  const heights = columns.map((_, index) => {
    const values = series.map((each) => each.values[index] ?? 0);
    return kind === "bars" ? values.reduce((sum, value) => sum + value, 0) : Math.max(...values);
  });
  const ticks = valueTicks(Math.max(0, ...heights), leastStep);
  const slot = (width - MARGIN.left - MARGIN.right) / columns.length;
  const x = (index: number) => MARGIN.left + slot * (index + 0.5);
  const y = (value: number) =>
    height - MARGIN.bottom - (value / ticks[ticks.length - 1]) * (height - MARGIN.top - MARGIN.bottom);
  const tickStep = tickSteps.find((step) => step * slot >= LABEL_WIDTH) ?? Math.ceil(LABEL_WIDTH / slot);
  const columnAt = (clientX: number) =>
    Math.floor((clientX - (ref.current?.getBoundingClientRect().left ?? 0) - MARGIN.left) / slot);
  const { cursor, anchor, handlers } = useColumnCursor(last, columnAt, onPick);
  const readings = (index: number) =>
    series.map(({ label, tone, values }) => ({
      label,
      tone,
      text: values[index] === null ? "–" : `${isEstimate ? "~" : ""}${format(values[index])}`,
    }));
  const spoken = (index: number) =>
    `${columns[index].title}: ${readings(index)
      .map(({ label, text }) => `${label} ${text}`)
      .join(", ")}`;

  return (
    <Card title={title} note={note} aside={series.length > 1 && <Legend items={series} />}>
      <div
        ref={ref}
        class={`chart${onPick ? " pickable" : ""}${isEstimate ? " estimate" : ""}`}
        style={{ height: `${height}px` }}
        role="slider"
        tabIndex={0}
        aria-label={title}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={cursor ?? last}
        aria-valuetext={last < 0 ? undefined : spoken(cursor ?? last)}
        {...handlers}
      >
        {width > 0 && last >= 0 && (
          <svg width={width} height={height} aria-hidden="true">
            {ticks.map((tick) => (
              <g key={tick}>
                <path
                  class={tick === 0 ? "axis" : "rule"}
                  d={`M${MARGIN.left} ${Math.round(y(tick)) + 0.5}H${width}`}
                />
                <text x={MARGIN.left - 8} y={y(tick) + 4} text-anchor="end">
                  {tick === 0 ? "0" : formatTick(tick)}
                </text>
              </g>
            ))}
            {columns.map(
              ({ tick, ordinal }, index) =>
                ordinal % tickStep === 0 && (
                  <text
                    key={ordinal}
                    x={Math.min(x(index), width - 3.3 * tick.length)}
                    y={height - 6}
                    text-anchor="middle"
                  >
                    {tick}
                  </text>
                ),
            )}
            {cursor !== undefined && (
              <rect
                class="cursor"
                x={x(Math.min(cursor, anchor ?? cursor)) - slot / 2}
                y={MARGIN.top}
                width={Math.max(1, slot * (1 + Math.abs(cursor - (anchor ?? cursor))))}
                height={y(0) - MARGIN.top}
              />
            )}
            {kind === "bars" ? <Bars {...{ series, x, y, slot }} /> : <Lines {...{ series, x, y }} />}
          </svg>
        )}
        {cursor !== undefined && last >= 0 && (
          <div
            class="readout"
            style={x(cursor) > width / 2 ? { right: beside(width - x(cursor)) } : { left: beside(x(cursor)) }}
          >
            <b>{columns[cursor].title}</b>
            {readings(cursor).map(({ label, tone, text }) => (
              <span key={label}>
                <i class={`swatch ${tone}`} />
                {label}
                <b>{text}</b>
              </span>
            ))}
          </div>
        )}
      </div>
    </Card>
  );
}
