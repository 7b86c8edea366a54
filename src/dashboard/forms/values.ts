// From what a form holds to what the service takes.

/** The fields that differ. Sending only those keeps what a form shows roughly, and what others have changed since. */
export function changedFields<Body extends object>(before: Body, after: Body): Partial<Body> {
  const differs = (field: string, value: unknown) =>
    JSON.stringify(value) !== JSON.stringify(before[field as keyof Body]);
  return Object.fromEntries(Object.entries(after).filter(([field, value]) => differs(field, value))) as Partial<Body>;
}

/** A stored number as a field shows it, where the field's unit is `unit` of the stored ones. */
export const inField = (value: number | undefined, unit = 1) =>
  value === undefined ? "" : String(Number((value / unit).toPrecision(10)));

/** The reverse of `inField`. An empty field is null. */
export const fromField = (text: string, unit = 1, decimals = 0) =>
  text === "" ? null : Number((Number(text) * unit).toFixed(decimals));
