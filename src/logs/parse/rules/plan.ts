import type { TextField } from "../records/fields.ts";
import { hashAddresses, truncateAddresses } from "./anonymize.ts";
import { extractionsOf, extractStep } from "./extraction.ts";
import { filteredFields, filterRecords } from "./filters.ts";
import { locateClients } from "./geo.ts";
import { groupPaths } from "./paths.ts";
import { trustProxies } from "./proxies.ts";
import { weighSample } from "./sampling.ts";
import type { Rules } from "./settings.ts";
import type { Step } from "./step.ts";

interface Plan {
  steps: Step[];
  /** The columns that the steps read, beside those that records have. */
  reads: TextField[];
  /** The columns that they add to the records. */
  writes: TextField[];
}

/** Orders the rules. Filters come after `trustedProxies` and before `paths`, so they see the real client and path. */
export function planRules(rules: Rules): Plan {
  const { trustedProxies = [], keep, drop, paths = [], groupIds, addresses, hashKey, sampleRate = 1 } = rules;
  const extractions = extractionsOf(rules);
  const reads = extractions.flatMap(({ from, name, column }): TextField[] => {
    if (from === "record") return name === "requestId" ? [name] : [];
    return from === "line" ? [column] : [column, from];
  });
  if (filteredFields(rules).includes("requestId")) reads.push("requestId");

  const steps: Step[] = [];
  if (trustedProxies.length > 0) {
    reads.push("forwardedFor");
    steps.push(trustProxies(trustedProxies));
  }
  steps.push(locateClients);
  // A copy of a record's field waits until the field is final, so that it cannot keep what a rule removes.
  const late = new Set(extractions.filter(({ from }) => from === "record").map(({ target }) => target));
  steps.push(...extractions.filter(({ target }) => !late.has(target)).map(extractStep));
  if (keep || drop) steps.push(filterRecords(rules));
  if (paths.length > 0 || groupIds) steps.push(groupPaths(paths, groupIds));
  if (addresses === "truncate") steps.push(truncateAddresses);
  if (addresses === "hash") {
    if (!hashKey) throw new Error("Addresses are to be hashed, but the source was saved without a key.");
    steps.push(hashAddresses(hashKey));
  }
  steps.push(...extractions.filter(({ target }) => late.has(target)).map(extractStep));
  if (sampleRate < 1) steps.push(weighSample(sampleRate));
  return { steps, reads, writes: extractions.map(({ target }) => target) };
}
