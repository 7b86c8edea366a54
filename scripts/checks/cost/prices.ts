const MILLION = 1e6;

/** The paid plan's monthly allowance, and the price of a million more. */
export const PRICES = {
  "Worker requests": [10 * MILLION, 0.3],
  "Worker CPU, ms (assumed)": [30 * MILLION, 0.02],
  "Object requests": [MILLION, 0.15],
  "Object duration, GB-s (assumed)": [400_000, 12.5],
  "Rows written": [50 * MILLION, 1],
  "KV writes": [MILLION, 5],
  "R2 writes and lists": [MILLION, 4.5],
  "Workers Logs events": [20 * MILLION, 0.6],
};

/** What a month's use of an item costs. Cloudflare rounds what passes the allowance up to whole millions. */
export function dollarsFor(item: keyof typeof PRICES, used: number): number {
  const [included, price] = PRICES[item];
  return Math.ceil(Math.max(0, used - included) / MILLION) * price;
}
