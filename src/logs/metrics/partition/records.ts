import type { Span } from "../buckets/rings.ts";
import { DIMENSION_FIELDS } from "../dimensions.ts";
import type { Answer, Kind, RecordPlace } from "../questions/plans.ts";
import { spellSecond } from "../replies.ts";
import { labelsOf } from "../rows/labels.ts";
import type { Accumulator } from "./accumulators.ts";
import type { Matched } from "./matching.ts";

type Found = NonNullable<Answer["records"]>;

/** Newest first. */
export const byPlace = (a: RecordPlace, b: RecordPlace) => b.second - a.second || b.hash - a.hash;

/** Rows move as they are folded, so their order within a second goes by their values. */
function hashOf({ rows, columns, chosen }: Matched, dimensions: string[], row: number): number {
  let hash = 0;
  for (const value of [rows.labelSet[row], rows.bytes[row], rows.duration[row]])
    hash = Math.imul(hash ^ value, 0x9e3779b1) + 1;
  for (const dimension of dimensions) {
    const { ids, values } = columns.get(dimension, chosen);
    hash = Math.imul(hash ^ (hash >>> 15) ^ values.stableHash(ids[row]), 0x85ebca6b);
  }
  return hash >>> 0;
}

function recordOf({ rows, columns, chosen }: Matched, dimensions: string[], row: number) {
  const seconds = (column: Float64Array) => (column[row] > 0 ? (column[row] - 1) / 1e6 : undefined);
  const { status, method, cache } = labelsOf(rows.labelSet[row]);
  const [named, extra]: Record<string, string | number>[] = [{}, {}];
  for (const dimension of dimensions) {
    const { ids, values } = columns.get(dimension, chosen);
    const [field, value] = [DIMENSION_FIELDS.get(dimension), values.text(ids[row])];
    if (value) (field ? named : extra)[field ?? dimension] = field === "asn" ? Number(value) : value;
  }
  return {
    time: spellSecond(rows.second[row]),
    ...named,
    method: method === "none" ? undefined : method,
    status: Number(status),
    bytes: rows.bytes[row],
    requestBytes: rows.requestBytes[row] || undefined,
    duration: seconds(rows.duration),
    upstreamDuration: seconds(rows.upstreamDuration),
    cache: cache === "none" ? undefined : cache,
    weight: rows.sampled[row] ? rows.weight[row] : undefined,
    extra: Object.keys(extra).length > 0 ? extra : undefined,
  };
}

/**
 * The newest kept rows from a place on. Once it has enough, it raises the start of `span`, which the reader shares, so
 * that older segments are passed over.
 */
export function recordsAccumulator(
  span: Span,
  dimensions: string[],
  { limit, from, arrivedSince }: Extract<Kind, { kind: "records" }>,
): Accumulator {
  let found: Found = [];
  function addRows(matched: Matched): void {
    const { second, arrived } = matched.rows;
    const newestFirst = matched.chosen
      .filter((row) => arrived[row] >= arrivedSince)
      .sort((a, b) => second[b] - second[a]);
    const places: (RecordPlace & { row: number })[] = [];
    for (const row of newestFirst) {
      if (places.length >= limit && second[row] < places[places.length - 1].second) break;
      const place = { second: second[row], hash: hashOf(matched, dimensions, row), row };
      if (!from || byPlace(place, from) >= 0) places.push(place);
    }
    const added = places.sort(byPlace).slice(0, limit);
    found.push(
      ...added.map(({ row, ...place }) => ({ ...place, json: JSON.stringify(recordOf(matched, dimensions, row)) })),
    );
    found = found.sort(byPlace).slice(0, limit);
    if (found.length === limit) span.from = Math.max(span.from, found[limit - 1].second);
  }
  return { addRows, finish: () => ({ records: found }) };
}
