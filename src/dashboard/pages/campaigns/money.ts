// Money as people read and type it. The service counts in millionths, and nothing here rounds them.
import { formatCount } from "../../../client/format.ts";
import { inUnits } from "../../../platform/units.ts";

const decimalsOf = (millionths: number) => Math.max(2, inUnits(millionths).split(".")[1].replace(/0+$/, "").length);

/** Writes amounts with as many decimals as the finest of `amounts` needs, so that a column lines up. */
export function moneyFormat(amounts: number[]): (millionths: number) => string {
  const decimals = amounts.reduce((most, amount) => Math.max(most, decimalsOf(amount)), 2);
  return (millionths) => {
    const [whole, fraction] = inUnits(millionths).split(".");
    return `${formatCount(Number(whole))}.${fraction.slice(0, decimals)}`;
  };
}

export const formatMoney = (millionths: number) => moneyFormat([millionths])(millionths);

export const moneyField = (millionths: number | undefined) =>
  millionths === undefined ? "" : formatMoney(millionths).replaceAll(",", "");

/** A comma may be the decimal mark, unless it could as well part the thousands. */
export function parseMoney(text: string, label: string): number {
  const typed = text.trim();
  const match = /^[1-9]\d{0,2},\d{3}$/.test(typed) ? null : /^(?=.*\d)(\d*)(?:[.,](\d{0,6}))?$/.exec(typed);
  if (!match) throw new Error(`${label}: give an amount such as 1500 or 0.25, with at most six decimals.`);
  return Number(match[1] + (match[2] ?? "").padEnd(6, "0"));
}
