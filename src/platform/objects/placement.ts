// Where objects are made. Wrangler's `vars` set it, and the runtime copies them to `process.env`.

export const jurisdiction = () => (process.env.EDGETALLY_JURISDICTION || null) as DurableObjectJurisdiction | null;

/** A hint counts only for an object's first call. A name means another object in each jurisdiction. */
export function stubOf<T extends Rpc.DurableObjectBranded>(namespace: DurableObjectNamespace<T>, name: string) {
  const locationHint = process.env.EDGETALLY_LOCATION_HINT as DurableObjectLocationHint | undefined;
  const within = jurisdiction();
  return (within ? namespace.jurisdiction(within) : namespace).getByName(
    name,
    locationHint ? { locationHint } : undefined,
  );
}
