import { type Access, matchesAny } from "../../platform/auth/access.ts";
import { MAX_DOMAINS } from "../../platform/limits/metrics.ts";
import { RegistrySection } from "../../platform/registry/sections.ts";
import { OTHER_DOMAIN } from "./dimensions.ts";
import { readSettings } from "./settings.ts";

/** The hosts that have a Domain of their own, numbered from 1 as they were admitted. `_other` always has one, and is not among them. */
export const admittedDomains = new RegistrySection<number>("domains");

/** Whether a cleaned host could be a domain. Anyone can send anything as a Host header. */
export function isHostName(host: string): boolean {
  return host !== OTHER_DOMAIN && /^(?:\w[\w.-]{0,252}|\[[\da-f:.]{2,45}\])$/.test(host);
}

async function add(env: Env, hosts: string[], cap: number): Promise<ReadonlyMap<string, number>> {
  const admitted = await admittedDomains.all(env);
  const missing = admitted.size >= cap ? [] : hosts.filter((host) => !admitted.has(host)).slice(0, cap);
  if (missing.length === 0) return admitted;
  return admittedDomains.addMissing(
    env,
    missing.map((host, index) => [host, admitted.size + index + 1]),
    cap,
  );
}

/** The hosts that could be domains, in the order in which they are tried, each lot with the cap that it is under. */
async function candidates(env: Env, hosts: string[]): Promise<[names: string[], cap: number][]> {
  const { domainCap, allowedDomains } = await readSettings(env);
  const names = hosts.filter(isHostName);
  return [
    [names.filter((host) => matchesAny(allowedDomains, host)), MAX_DOMAINS],
    [names, domainCap],
  ];
}

/** Admits what there is room for of `hosts`, the earlier first. Returns those that have a Domain, and which just got it. */
export async function admit(env: Env, hosts: string[]): Promise<{ admitted: string[]; newcomers: Set<string> }> {
  const before = await admittedDomains.all(env);
  for (const [names, cap] of await candidates(env, hosts)) await add(env, names, cap);
  const after = await admittedDomains.all(env);
  const admitted = hosts.filter((host) => after.has(host));
  return { admitted, newcomers: new Set(admitted.filter((host) => !before.has(host))) };
}

/** The domains that `hosts` would count under if `alsoAdmitted` were admitted already. It admits nothing. */
export async function previewAdmission(env: Env, hosts: string[], alsoAdmitted: string[]): Promise<string[]> {
  const admitted = new Set([...(await admittedDomains.all(env)).keys(), ...alsoAdmitted.filter(isHostName)]);
  for (const [names, cap] of await candidates(env, hosts)) {
    for (const name of names) if (admitted.size < cap) admitted.add(name);
  }
  return hosts.map((host) => (admitted.has(host) ? host : OTHER_DOMAIN));
}

/**
 * Lists a domain that is about to store its first data. It nearly always is listed: it is not if it was deleted and an
 * isolate or a pin still remembers it, and then its data would be stored where nobody looks. False if there is no room.
 */
export async function ensureListed(env: Env, domain: string): Promise<boolean> {
  if (domain === OTHER_DOMAIN || (await admittedDomains.all(env, 0)).has(domain)) return true;
  return (await add(env, [domain], MAX_DOMAINS)).has(domain);
}

/** Every domain that a token may see, as of now, in the order of their admission. */
export async function visibleDomains(env: Env, access: Access): Promise<string[]> {
  const admitted = [...(await admittedDomains.all(env, 0))].sort((a, b) => a[1] - b[1]);
  return [...admitted.map(([domain]) => domain), OTHER_DOMAIN].filter((domain) => access.seesDomain(domain));
}
