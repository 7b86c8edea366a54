// Times as the clocks of a space's time zone show them, such as 2027-01-04T09:00.
import { TZDateMini } from "@date-fns/tz";

export const wallClockOf = (time: string | number, timeZone: string) =>
  new Date(time).toLocaleString("sv-SE", { timeZone }).slice(0, 16).replace(" ", "T");

/** A time that the clocks skip gives the one an hour later. */
export function instantOf(wallClock: string, timeZone: string): number {
  const [year, month, day, hour = 0, minute = 0] = wallClock.split(/\D/).map(Number);
  return new TZDateMini(year, month - 1, day, hour, minute, timeZone).getTime();
}
