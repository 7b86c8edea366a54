import assert from "node:assert/strict";
import { readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { FROZEN_FOLDER, unpack } from "../../guarantees/frozen-data/archive.ts";
import { seededRandom } from "../../harness/random.ts";
import { Service } from "../../harness/service.ts";
import { ACTIONS, addReaders, sendLogs, type Turn } from "./actions.ts";
import { Injector } from "./injector.ts";
import { DOMAINS, Model, OLD_DOMAINS, PRICE, SPACE } from "./model.ts";

const CLIENTS = 3;
const ACTIONS_PER_CLIENT = 3;
const NEW_DEVICES_PER_SEED = 30;
const BYSTANDER = "ffffffffffffffffffffffffffff0001";

/** What was done to the service, by name. */
export type Tally = Record<string, number>;

/** One deployment and its model, which a stretch of seeds share so that faults meet old journals, receipts and snapshots. */
class World {
  readonly model = new Model();
  #serial = 0;
  #population = NEW_DEVICES_PER_SEED;

  constructor(
    private readonly service: Service,
    private readonly tally: Tally,
  ) {}

  #count(what: string, times = 1): void {
    this.tally[what] = (this.tally[what] ?? 0) + times;
  }

  #turn(injector: Injector, seed: number, onPutOff = () => {}): Turn {
    const [send, serial] = [injector.client(onPutOff), this.#serial++];
    return {
      send,
      serial,
      service: this.service,
      model: this.model,
      count: (what) => this.#count(what),
      random: seededRandom(seed * 1000 + serial),
      population: this.#population,
    };
  }

  /** `answered` has the replies of 0.2.0. */
  async open(seed: number, answered): Promise<void> {
    const { service } = this;
    for (const domain of OLD_DOMAINS) {
      const { reply } = answered.find(({ request }) => request[1] === `/v1/domains/${domain}/summary`);
      this.model.oldRequests.set(domain, reply.requests);
    }
    const { hoursWest } = this.model;
    const { key } = await service.ok("PUT", SPACE, {
      capacity: 250_000_000,
      timeZone: `Etc/GMT${hoursWest < 0 ? "" : "+"}${hoursWest}`,
    });
    this.model.spaceKey = key;
    await service.ok("PUT", "/v1/sources/faults", { space: "app", retentionSeconds: 86_400 });
    await service.ok("PUT", `${SPACE}/policy`, { restSeconds: 86_400 });
    const withoutFaults = new Injector(service, seededRandom(seed));
    await withoutFaults.clear();
    // This keeps the migration for the first seed's faults.
    await service.setFaults([{ call: "^RELAY", when: "before", retryable: false }]);
    await addReaders(this.#turn(withoutFaults, seed));
    for (const domain of DOMAINS) await sendLogs(this.#turn(withoutFaults, seed), () => domain);
    await service.ok("PUT", `${SPACE}/campaigns/sale`, {
      audience: { set: "readers" },
      dailyBudget: 1e12,
      pricing: { per: "send", amount: PRICE },
      messages: ["hello"],
    });
    await this.model.push.open(service);
    // No action touches this device, so every restored copy has someone to hand out.
    await service.ok("PUT", `${SPACE}/ids/${BYSTANDER}`);
    this.model.assigned([BYSTANDER]);
    await service.ok("POST", `${SPACE}/backups`);
  }

  /** Enters the faults that hit since the last start, which a restart forgets. */
  async #countFaults(): Promise<void> {
    for (const [kind, times] of Object.entries((await this.service.counts()).faults))
      this.#count(`failed: ${kind}`, times);
  }

  /** Resets an object, or runs its alarm early, as an alarm that fires twice does; or runs the cron. */
  async #disturb(random: () => number): Promise<void> {
    const [kind, which] = [random(), random()];
    const { objects } = await this.service.counts();
    const [binding, name] = objects[Math.floor(which * objects.length)]?.split(" ") ?? [];
    if (!binding || kind < 0.1) {
      await this.service.cron();
      this.#count("cron runs");
    } else if (kind < 0.4) {
      await this.service.callObject(binding, name, "testAlarm");
      this.#count("alarms");
    } else {
      await this.service.resetObject(binding, name);
      this.#count("resets");
    }
  }

  async #kill(injector: Injector, seed: number, afterMs: number): Promise<void> {
    await this.#countFaults();
    await sleep(afterMs);
    injector.restarting = this.service.restart().then(() => this.service.setFaults(injector.faults, seed));
    await injector.restarting;
    this.#count("kills");
  }

  async runSeed(seed: number, withKill: boolean): Promise<void> {
    const { service, model } = this;
    const random = seededRandom(seed);
    const injector = new Injector(service, random);
    this.#population += NEW_DEVICES_PER_SEED;
    await service.setFaults(injector.faults, seed);

    // Kills and resets are set off by requests and not by a timer, so that they fall among writes however busy the machine is.
    const disturbances: Promise<unknown>[] = [];
    const killAt = withKill ? 1 + Math.floor(random() * CLIENTS * ACTIONS_PER_CLIENT) : 0;
    let requests = 0;
    injector.onRequest = () => {
      if (++requests === killAt) disturbances.push(this.#kill(injector, seed, random() * 10));
      // A kill or a reset may cut these off too.
      else if (random() < 0.2) disturbances.push(injector.restarting.then(() => this.#disturb(random)).catch(() => {}));
    };
    const failures: unknown[] = [];
    const actions: Promise<unknown>[] = [];
    const client = async () => {
      for (let done = 0; done < ACTIONS_PER_CLIENT; done++) {
        const act = ACTIONS[Math.floor(random() * ACTIONS.length)];
        await new Promise((goOn) => {
          const acting = act(this.#turn(injector, seed, goOn)).catch((error) => failures.push(error));
          actions.push(acting.then(goOn));
        });
      }
    };
    await Promise.all(Array.from({ length: CLIENTS }, client));
    injector.onRequest = () => {};
    await Promise.all(disturbances);
    await injector.clear();
    await Promise.all(actions);
    if (failures.length > 0) throw failures[0];

    await model.checkLogs(service);
    assert.equal((await model.checkDevices(service)).gaps, 0, "Offsets were burnt");
    await model.checkMoney(service);
    await model.push.check(service);
    this.#count("seeds");
    this.#count("actions", actions.length);
    this.#count("requests sent again", injector.interrupted);
  }

  /** Snapshots are built on earlier ones, which faults cut short. The last must restore to all that the model holds. */
  async close(): Promise<void> {
    const { service, model } = this;
    await model.checkBatchLog(service);
    await service.ok("POST", "/v1/snapshots");
    for (const domain of [...DOMAINS, ...OLD_DOMAINS]) await service.ok("POST", `/v1/domains/${domain}/restore`);
    await model.checkLogs(service);
    await service.ok("POST", `${SPACE}/backups`);
    await service.ok("POST", "/v1/spaces/copy/restore", { from: "app" });
    await model.checkDevices(service, "/v1/spaces/copy");
    const { arrived, lost } = await model.push.check(service);
    this.#count("pushed messages that arrived", arrived);
    this.#count("pushed messages lost and reported as unconfirmed", lost);
    await this.#countFaults();
    this.#count("restores checked");
    this.#count("opted out between two tries of a claim", model.possiblyMessaged);
    this.#count("devices messaged", model.messaged.size);
  }
}

/** Runs `seeds` seeds from `first` on a fresh service, with a `kill -9` in every `killEvery`th. Throws if anything is amiss. */
export async function runSeeds({ first, seeds, killEvery }: Record<string, number>, tally: Tally = {}): Promise<Tally> {
  const archive = readFileSync(new URL("0.2.0.br", FROZEN_FOLDER));
  const { directory, notes } = unpack(archive, /^do\/edgetally-(Domain|Relay|Registry)\//);
  const service = await Service.start({ dataDirectory: directory });
  let seed = first;
  const world = new World(service, tally);
  try {
    await world.open(first, notes.answered);
    for (; seed < first + seeds; seed++) await world.runSeed(seed, seed % killEvery === 0);
    await world.close();
    return tally;
  } catch (cause) {
    const logged = service.output.filter((line) => !/Injected fault|Reset by a test/.test(line)).slice(-5);
    throw new Error(`Seed ${seed}, in the stretch from ${first}, failed. The Worker logged:\n${logged.join("\n")}`, {
      cause,
    });
  } finally {
    await service.stop();
    await world.model.push.stop();
    rmSync(directory, { recursive: true });
  }
}
