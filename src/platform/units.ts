export const KB = 1024;
export const MB = 1024 * KB;
export const GB = 1024 * MB;

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** Millionths of a currency as whole units with six decimals. Only digits are moved, so nothing is rounded. */
export function inUnits(millionths: number): string {
  const digits = String(Math.abs(millionths)).padStart(7, "0");
  return `${millionths < 0 ? "-" : ""}${digits.slice(0, -6)}.${digits.slice(-6)}`;
}
