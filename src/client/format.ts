// How the CLI and the dashboard write numbers.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];
const LISTED_NAMES = 5;

export const formatCount = (count: number) => whole.format(count);

export const formatCompact = (count: number) => short.format(count);

export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatBytes(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log10(Math.max(1, Number(bytes.toPrecision(3)))) / 3));
  return `${threeDigits.format(bytes / 1000 ** power)} ${BYTE_UNITS[power]}`;
}

export const formatBitRate = (bitsPerSecond: number) => formatBytes(bitsPerSecond).replace("B", "bit/s");

export function formatSeconds(seconds: number): string {
  if (seconds < 0.9995) return `${threeDigits.format(seconds * 1000)} ms`;
  if (seconds < 120) return `${threeDigits.format(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** A small share is never rounded to 0%, nor a large one to 100%. */
export function formatShare(share: number, decimals = 1): string {
  const least = 10 ** -decimals;
  const percent = share * 100;
  if (percent > 0 && percent < least / 2) return `<${least.toFixed(decimals)}%`;
  return `${(percent < 100 ? Math.min(percent, 100 - least) : percent).toFixed(decimals)}%`;
}

/** For the ticks of an axis, which need no trailing zeros. */
export const formatShareTick = (share: number) => `${Number((100 * share).toFixed(2))}%`;

/** The first few names, and how many more there are. */
export function formatNames(names: string[]): string {
  const more = names.length > LISTED_NAMES ? ` and ${formatCount(names.length - LISTED_NAMES)} more` : "";
  return names.slice(0, LISTED_NAMES).join(", ") + more;
}

/** Control characters, and those that reorder or hide text, as visible escapes. */
export const printable = (text: string) =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
