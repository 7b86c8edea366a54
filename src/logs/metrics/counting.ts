import { RELAYED_DELTA_BYTES } from "../../platform/limits/metrics.ts";
import { callObject, fanOut } from "../../platform/objects/call.ts";
import type { Receipt } from "../../platform/storage/journal.ts";
import type { RecordBatch } from "../parse/records/batch.ts";
import { encodeDeltas } from "./delta.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { groupRows } from "./groups.ts";
import { DOMAINS_AT_ONCE } from "./reach.ts";
import { emptyRelay, relay } from "./relay/calls.ts";

/** Fewer deltas than this are as quickly stored in their Domains. */
const MIN_RELAYED = 3;

/** The hosts of a batch's records, busiest first. "" stands for records that have none. */
export function hostsOf(batch: RecordBatch): string[] {
  const { ids, values } = batch.column("host");
  const counts = new Int32Array(values.size);
  for (let row = 0; row < batch.rows; row++) counts[ids[row]]++;
  const used = [...counts.keys()].filter((id) => counts[id] > 0);
  return used.sort((a, b) => counts[b] - counts[a]).map((id) => values.text(id));
}

/** A batch's rows by domain, and each domain's delta. Hosts that are not `admitted` go to `_other`. */
export function splitByDomain(batch: RecordBatch, admitted: readonly string[]) {
  const names = [...admitted, OTHER_DOMAIN];
  const positions = new Map(admitted.map((host, position) => [host, position]));
  const hosts = batch.column("host");
  const positionOf = hosts.codes((host) => positions.get(host) ?? admitted.length);
  const domainOf = new Int32Array(batch.rows);
  for (let row = 0; row < batch.rows; row++) domainOf[row] = positionOf[hosts.ids[row]];
  const shares = groupRows(domainOf, names.length)
    .map((rows, position) => ({ domain: names[position], rows }))
    .filter(({ rows }) => rows.length > 0);
  const deltas = encodeDeltas(
    batch,
    shares.map(({ rows }) => rows),
  );
  return shares.map(({ domain, rows }, index) => ({ domain, records: rows.length, delta: deltas[index] }));
}

interface Sending {
  source: string;
  receipt: Required<Receipt>;
  isRetry: boolean;
  /** Making a Domain is slow, so a new one is written to at once: a read that had to make a thousand would time out. */
  newcomers: ReadonlySet<string>;
}

/** Stores each share once for its receipt. Returns how many records an earlier try had stored. */
export async function storeShares(
  env: Env,
  shares: ReturnType<typeof splitByDomain>,
  { source, receipt, isRetry, newcomers }: Sending,
): Promise<number> {
  // Only a Domain can tell what it has had, once the Relay has handed over the earlier try.
  if (isRetry) await emptyRelay(env, source);
  const { small = [], large = [] } = Object.groupBy(shares, ({ domain, delta }) =>
    delta.length < RELAYED_DELTA_BYTES && !newcomers.has(domain) ? "small" : "large",
  );
  const isRelayed = !isRetry && small.length >= MIN_RELAYED && (await relay(env, source, small, receipt));
  const direct = isRelayed ? large : shares;
  const repeated = await fanOut(
    direct,
    Math.min(direct.length, DOMAINS_AT_ONCE),
    async ({ domain, records, delta }) => {
      const isNew = await callObject(env.DOMAIN, domain, (stub) => stub.append(delta, receipt));
      return isNew ? 0 : records;
    },
  );
  // On a first try, a repeat is only a call of our own whose reply was lost.
  return isRetry ? repeated.reduce((sum, records) => sum + records, 0) : 0;
}
