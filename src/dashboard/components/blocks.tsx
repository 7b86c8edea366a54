// The pieces that every page is made of.
import type { ComponentChildren } from "preact";
import { useContext, useState } from "preact/hooks";
import { printable } from "../../client/format.ts";
import { isLoopback } from "../../client/transport.ts";
import { hrefWith } from "../location.ts";
import { type Loaded, PausedContext } from "../session.ts";

export type Tone = "good" | "warn" | "bad" | "quiet" | "main" | "second";
type Parent<Props = unknown> = Props & { children?: ComponentChildren };

export function PageHead({ title, note, children }: Parent<{ title: string; note?: string }>) {
  return (
    <div class="page-head">
      <div>
        <h1 tabIndex={-1}>
          {title}
          {/\.demo\.example$|^synthetic-demo$/.test(title) && <Badge tone="warn">Synthetic data</Badge>}
        </h1>
        {note && <p class="note">{note}</p>}
      </div>
      <div class="controls">{children}</div>
    </div>
  );
}

export function Card({
  title,
  note,
  aside,
  children,
}: Parent<{ title: string; note?: ComponentChildren; aside?: ComponentChildren }>) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {note && <p class="note">{note}</p>}
        </div>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Stat({
  label,
  value,
  note,
  tone,
  children,
}: Parent<{ label: string; value?: string; note?: string; tone?: Tone }>) {
  return (
    <div class="stat">
      <dt>{label}</dt>
      <dd>
        <strong class={tone}>{value ?? "–"}</strong>
        {children}
        <span class="note">{note}</span>
      </dd>
    </div>
  );
}

export const Badge = ({ tone, children }: Parent<{ tone: Tone }>) => <span class={`badge ${tone}`}>{children}</span>;

export const percentOf = (share: number) => `${100 * Math.min(1, Math.max(0, share || 0))}%`;

/** A progress bar with an optional target mark. Callers write its figures beside it as text. */
export function Meter({ share, mark, tone = "main" }: { share: number; mark?: number; tone?: Tone }) {
  return (
    <span class={`meter ${tone}`} aria-hidden="true">
      <i style={{ width: percentOf(share) }} />
      {mark !== undefined && <b style={{ left: percentOf(mark) }} />}
    </span>
  );
}

export function Legend({ items }: { items: { label: string; tone: Tone; href?: string; total?: string }[] }) {
  return (
    <ul class="legend">
      {items.map(({ label, tone, href, total }) => (
        <li key={label}>
          <i class={`swatch ${tone}`} />
          {href ? <a href={href}>{label}</a> : label}
          {total && <b>{total}</b>}
        </li>
      ))}
    </ul>
  );
}

interface ChoicesProps {
  label: string;
  /** The query parameter that this control sets. */
  name: string;
  value?: string;
  /** Labels by value. */
  options: Record<string, string>;
  clears?: Record<string, undefined>;
}

export function Choices({ label, name, value, options, clears }: ChoicesProps) {
  return (
    <nav class="choices" aria-label={label}>
      {Object.entries(options).map(([option, text]) => (
        <a key={option} href={hrefWith({ ...clears, [name]: option })} aria-current={option === value || undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}

const STACKED_FROM_COLUMNS = 4;

/**
 * Column titles that start with `>` hold numbers. Where there is little room, each row becomes a block of labelled
 * cells. A table that `isMatrix` scrolls instead, and keeps its first column in view.
 */
export function Table({ columns, isMatrix, children }: Parent<{ columns: string[]; isMatrix?: boolean }>) {
  const titles = columns.map((column) => column.replace(/^>/, ""));
  const labels = Object.fromEntries(titles.map((title, index) => [`--label-${index + 1}`, `"${CSS.escape(title)}"`]));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a wide table.
    <div class="scrolls" tabIndex={0}>
      <table class={isMatrix || columns.length < STACKED_FROM_COLUMNS ? undefined : "stacks"} style={labels}>
        <thead>
          <tr>
            {titles.map((title, index) =>
              title ? (
                <th key={index} scope="col" class={columns[index].startsWith(">") ? "number" : undefined}>
                  {title}
                </th>
              ) : (
                <td key={index} />
              ),
            )}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** A page that came over plain HTTP has no clipboard, and so no button. */
export function Command({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  return (
    <div class="command">
      <pre>{text}</pre>
      {isSecureContext && (
        <button
          type="button"
          onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
          onBlur={() => setCopied(false)}
        >
          {isCopied ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}

export const curl = (method: string, path: string, body: object) =>
  `curl -X ${method} -H "Authorization: Bearer $EDGETALLY_TOKEN" \\\n  ${location.origin}${path} \\\n  -d '${JSON.stringify(body)}'`;

export function Empty({
  title,
  command,
  hasDemo,
  children,
}: Parent<{ title: string; command: string; hasDemo?: boolean }>) {
  return (
    <section class="card empty">
      <h2>{title}</h2>
      <p>{children}</p>
      <Command text={command} />
      {hasDemo && isLoopback(location.origin) && (
        <>
          <p>Or look around with synthetic data first:</p>
          <Command text="edgetally demo" />
        </>
      )}
      {(hasDemo || command.startsWith("edgetally")) && (
        <p class="note">In a clone of the repository, the command is npx edgetally.</p>
      )}
    </section>
  );
}

export const Notice = ({ tone, children }: Parent<{ tone: Tone }>) => (
  <p class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {children}
  </p>
);

/** Shows the loaded data, the error, or a placeholder while it loads. Stale data loses its colours. */
export function When<Data>({
  loaded,
  children,
}: {
  loaded: Loaded<Data>;
  children: (data: Data) => ComponentChildren;
}) {
  const { data, error, isLoading, isStale } = loaded;
  const isPaused = useContext(PausedContext);
  if (error) return <Notice tone="bad">{printable(error.message)}</Notice>;
  return (
    <div
      class={data === undefined ? "placeholder" : "stack"}
      aria-busy={isLoading && !isPaused}
      data-waits={(isLoading && isPaused) || undefined}
      data-stale={isStale || undefined}
    >
      {data !== undefined && children(data)}
    </div>
  );
}

/** A row's last cells. */
export function Numbers({ cells }: { cells: string[] }) {
  return cells.map((cell, column) => (
    <td key={column} class="number">
      {cell}
    </td>
  ));
}
