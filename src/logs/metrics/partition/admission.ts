import { JUNK_IDLE_MS, JUNK_REQUESTS, MAX_SLOT_DOMAINS } from "../../../platform/limits/metrics.ts";
import { REGISTRY_CACHE_MS } from "../../../platform/limits/platform.ts";
import type { AdmissionPolicy } from "../admission-policy.ts";
import { isHostName, OTHER_DOMAIN } from "../dimensions.ts";
import { groupOf, groupsIn, SLOTS, slotOf, slotsIn } from "../slots.ts";
import { partitions } from "./calls.ts";
import { Directory, type Entry } from "./directory.ts";
import { retire } from "./removal.ts";
import type { PartitionStore } from "./store.ts";

/** A chunk's hosts, each with its rows. */
export type Hosts = Map<string, number>;

interface Decision {
  admitted: string[];
  /** Junk that gives its place to an admitted host. */
  displaced: string[];
}

/** Buckets cannot be handed to `_other`, so a domain that has any is never junk. */
const standingOf = ({ requests, traits }: Entry) => (traits.hasHistory || traits.legacy ? JUNK_REQUESTS : requests);

/** Decides which hosts of a partition have domains. Callers that change it hold the store's `appending`. */
export class Admission {
  /** Each domain's requests, as far as they tell junk. */
  readonly #requests = new Map<string, number>();
  readonly #inSlot = new Int32Array(SLOTS);
  #byWildcard: { policy: AdmissionPolicy; counts: Map<string | undefined, number> } | undefined;
  /** The Registry had no more room under this cap, and is not asked again for a while. */
  #full: { cap: number; untilMs: number } | undefined;

  constructor(
    private readonly store: PartitionStore,
    private readonly env: Env,
  ) {
    for (const entry of this.#storedEntries()) this.add(entry.name, standingOf(entry));
    for (const group of groupsIn(store.range)) {
      for (const { blocks, refused, duplicates } of store.pendingIn(group)) {
        for (const { hosts, counts } of blocks.get(group) ?? []) {
          for (const [at, host] of hosts.entries())
            if (!refused.has(host) && !duplicates.has(host)) this.add(host, counts[at]);
        }
      }
    }
  }

  get size(): number {
    return this.#requests.size;
  }

  has(host: string): boolean {
    return this.#requests.has(host);
  }

  add(name: string, requests: number): void {
    const before = this.#requests.get(name);
    if (before === undefined) this.#count(name, 1);
    if (before === undefined || before < JUNK_REQUESTS) this.#requests.set(name, (before ?? 0) + requests);
  }

  remove(name: string): void {
    if (this.#requests.delete(name)) this.#count(name, -1);
    this.#full = undefined;
  }

  /** Admits what it can of a chunk's hosts, and returns those that count under `_other`. */
  async admit(hosts: Hosts, policy: AdmissionPolicy): Promise<string[]> {
    const newcomers = this.#newcomers(hosts, policy);
    const { admitted, displaced } = this.#decide(
      newcomers,
      hosts,
      policy,
      await this.#claimRoom(newcomers.length, policy),
    );
    if (displaced.length > 0) await this.#retire(displaced);
    for (const host of admitted) this.add(host, 0);
    const refused: string[] = [];
    for (const [host, rows] of hosts) {
      if (this.has(host) && !policy.isDenied(host)) this.add(host, rows);
      else refused.push(host);
    }
    return refused;
  }

  /** What `admit` would return. It changes nothing. */
  async preview(hosts: Hosts, policy: AdmissionPolicy): Promise<string[]> {
    const room = policy.cap - this.size - (await this.#elsewhere());
    const admitted = new Set(this.#decide(this.#newcomers(hosts, policy), hosts, policy, room).admitted);
    return [...hosts.keys()].filter((host) => policy.isDenied(host) || !(this.has(host) || admitted.has(host)));
  }

  async isAtCap({ cap }: AdmissionPolicy): Promise<boolean> {
    return this.size + (await this.#elsewhere()) >= cap;
  }

  async retireIdleJunk(policy: AdmissionPolicy): Promise<void> {
    const idleSince = (Date.now() - JUNK_IDLE_MS) / 1000;
    const mayGo = ({ name, changedAt }: Entry) =>
      changedAt <= idleSince && this.#isJunk(name) && !policy.isNamed(name) && !policy.isAllowed(name);
    const idle = [
      ...this.#storedEntries()
        .filter(mayGo)
        .map(({ name }) => name),
    ];
    if (idle.length > 0) await this.#retire(idle);
  }

  /** Tells the Registry how many domains there are here, if it has another number. */
  async report(): Promise<void> {
    const name = String(this.store.range.from);
    if ((await partitions.all(this.env, 0)).get(name) === this.size) return;
    await partitions.allot(this.env, name, { held: this.size, wanted: 0, cap: 0 });
  }

  *#storedEntries(): Generator<Entry> {
    for (const slot of slotsIn(this.store.range)) {
      yield* new Directory(this.store.blobs, slot).entries.values().filter(({ name }) => name !== OTHER_DOMAIN);
    }
  }

  #isJunk(name: string): boolean {
    return (this.#requests.get(name) ?? JUNK_REQUESTS) < JUNK_REQUESTS;
  }

  #count(name: string, change: number): void {
    this.#inSlot[slotOf(name)] += change;
    if (!this.#byWildcard) return;
    const { policy, counts } = this.#byWildcard;
    const wildcard = policy.wildcardOf(name);
    counts.set(wildcard, (counts.get(wildcard) ?? 0) + change);
  }

  /** How many more domains a wildcard's share has room for here. Hashing spreads a share evenly over the slots. */
  #roomFor(wildcard: string, policy: AdmissionPolicy): number {
    if (this.#byWildcard?.policy !== policy) {
      const groups = Map.groupBy(this.#requests.keys(), (name) => policy.wildcardOf(name));
      this.#byWildcard = { policy, counts: new Map(Array.from(groups, ([each, names]) => [each, names.length])) };
    }
    const { from, to } = this.store.range;
    return Math.ceil((policy.shareOf(wildcard) * (to - from)) / SLOTS) - (this.#byWildcard.counts.get(wildcard) ?? 0);
  }

  #newcomers(hosts: Hosts, policy: AdmissionPolicy): string[] {
    const newcomers: string[] = [];
    for (const host of hosts.keys())
      if (!this.has(host) && isHostName(host) && !policy.isDenied(host)) newcomers.push(host);
    return newcomers;
  }

  get #isAlone(): boolean {
    return this.store.range.to - this.store.range.from === SLOTS;
  }

  async #elsewhere(): Promise<number> {
    if (this.#isAlone) return 0;
    const counts = [...(await partitions.all(this.env, 0))];
    return counts.reduce((sum, [name, count]) => (Number(name) === this.store.range.from ? sum : sum + count), 0);
  }

  /** How many of `wanted` places the cap has for this partition. */
  async #claimRoom(wanted: number, { cap }: AdmissionPolicy): Promise<number> {
    const held = this.size;
    if (this.#isAlone) return cap - held;
    if (wanted === 0 || (this.#full?.cap === cap && Date.now() < this.#full.untilMs)) return 0;
    const room =
      (await partitions.allot(this.env, String(this.store.range.from), { held, wanted: held + wanted, cap })) - held;
    if (room < wanted) this.#full = { cap, untilMs: Date.now() + REGISTRY_CACHE_MS };
    return room;
  }

  /** Named hosts come first, then those within a wildcard's share, and then the rest. Among each, the busiest do. */
  #decide(newcomers: string[], hosts: Hosts, policy: AdmissionPolicy, room: number): Decision {
    if (newcomers.length === 0) return { admitted: [], displaced: [] };
    const inSlot = this.#inSlot.slice();
    const admitted: string[] = [];
    const admit = (host: string) => {
      admitted.push(host);
      inSlot[slotOf(host)]++;
    };
    const fits = (host: string) => inSlot[slotOf(host)] < MAX_SLOT_DOMAINS;
    const rowsOf = (host: string) => hosts.get(host) as number;
    const taken = new Map<string, number>();
    const takesShare = (host: string, wildcard = policy.wildcardOf(host)) => {
      if (wildcard === undefined || !fits(host) || (taken.get(wildcard) ?? 0) >= this.#roomFor(wildcard, policy))
        return false;
      return Boolean(taken.set(wildcard, (taken.get(wildcard) ?? 0) + 1));
    };
    const isShort = newcomers.length > room;
    if (isShort) newcomers.sort((a, b) => rowsOf(b) - rowsOf(a));
    const rest: string[] = [];
    for (const host of newcomers) {
      if (policy.isNamed(host) || (isShort && takesShare(host))) admit(host);
      else rest.push(host);
    }
    const invited = new Set(this.store.state.invited);
    const displaced: string[] = [];
    let junk: string[] | undefined;
    for (const host of rest) {
      if (admitted.length - displaced.length < room && fits(host)) admit(host);
      else if (rowsOf(host) >= JUNK_REQUESTS || invited.has(host)) {
        junk ??= this.#junk(hosts, policy);
        const at = junk.findIndex(
          (name) => (fits(host) || slotOf(name) === slotOf(host)) && this.#yieldsTo(name, host, policy),
        );
        if (at < 0) continue;
        displaced.push(...junk.splice(at, 1));
        admit(host);
      }
    }
    return { admitted, displaced };
  }

  /** The domains that may be displaced, those with the fewest requests first. */
  #junk(hosts: Hosts, policy: AdmissionPolicy): string[] {
    const requestsOf = (name: string) => (this.#requests.get(name) as number) + (hosts.get(name) ?? 0);
    const junk = this.#requests.keys().filter((name) => requestsOf(name) < JUNK_REQUESTS && !policy.isNamed(name));
    return [...junk].sort((a, b) => requestsOf(a) - requestsOf(b));
  }

  /** A domain within a wildcard's share gives way only to a host of the same wildcard. */
  #yieldsTo(name: string, host: string, policy: AdmissionPolicy): boolean {
    const wildcard = policy.wildcardOf(name);
    return wildcard === undefined || wildcard === policy.wildcardOf(host) || this.#roomFor(wildcard, policy) < 0;
  }

  async #retire(names: string[]): Promise<void> {
    for (const [group, its] of Map.groupBy(names, (name) => groupOf(slotOf(name)))) {
      await this.store.change(slotOf(its[0]), () => {
        retire(this.store, group, its);
        for (const name of its) this.remove(name);
      });
    }
  }
}
