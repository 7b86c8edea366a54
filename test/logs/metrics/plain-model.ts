// What a query should answer, worked out from the records with none of the product's code.

export const iso = (timeMs: number) => new Date(timeMs).toISOString().replace(".000", "");

/** Each key's count, or its sum of `measure`. A record with no key, or with nothing to add, is left out. */
export function sumBy(records: object[], keyOf: (record) => string | number, measure = (_) => 1) {
  const sums: Record<string, number> = {};
  for (const record of records) {
    const [key, amount] = [keyOf(record), measure(record)];
    if (key !== undefined && amount > 0) sums[key] = (sums[key] ?? 0) + amount;
  }
  return sums;
}

/** The records in the span that a reply says it covers. Their times are in milliseconds. */
export function covered(records: object[], { from, to }) {
  const [fromMs, toMs] = [Date.parse(from), Date.parse(to)];
  return records.filter(({ time }) => time >= fromMs && time < toMs);
}
