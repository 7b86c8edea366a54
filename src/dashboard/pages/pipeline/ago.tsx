import { formatAgo } from "../../time.ts";

export function Ago({ time }: { time?: string | null }) {
  return <td class="short">{time ? <time dateTime={time}>{formatAgo(time)}</time> : "never"}</td>;
}
