import { setTimeout as sleep } from "node:timers/promises";
import { seededRandom } from "../../harness/random.ts";
import { deviceId, idsBody, numbersFrom } from "./stream.ts";

const CHECKED_AT_ONCE = 20_000;
const MAX_TRIES = 600;

interface Target {
  url: string;
  token: string;
  space: string;
  /** Picks the IDs, so that runs against one space do not meet. */
  seed: number;
}

/** Loads a space through its HTTP API alone, remembers every offset that was acknowledged, and holds the space to them. */
export class Verifier {
  /** By device number, or -1. */
  readonly #offsets: Float64Array;
  readonly #random: () => number;
  /** The devices numbered below this may have been sent. */
  #sent = 0;
  #assignedBefore = 0;
  retries = 0;

  constructor(
    private readonly target: Target,
    readonly maxDevices: number,
  ) {
    this.#offsets = new Float64Array(maxDevices).fill(-1);
    this.#random = seededRandom(target.seed);
  }

  get hasSentAll(): boolean {
    return this.#sent === this.maxDevices;
  }

  async start(settings = {}): Promise<void> {
    await this.#call("PUT", "", settings);
    this.#assignedBefore = (await this.#call("GET", "/ids/audit")).assigned;
  }

  /** Resolves new devices, some that other batches may be resolving at this moment, and some old ones. */
  async sendBatch(size: number): Promise<void> {
    const fresh = numbersFrom(this.#sent, Math.min(Math.ceil(size / 3), this.maxDevices - this.#sent));
    this.#sent += fresh.length;
    const earlier = (within: number) => this.#sent - 1 - Math.floor(this.#random() * Math.min(within, this.#sent));
    const numbers = [...fresh, ...fresh.map(() => earlier(size)), ...fresh.map(() => earlier(this.#sent))];
    if (numbers.length === 0) return;
    const { offsets, errors } = await this.#call("POST", "/ids/resolve", idsBody(numbers, this.target.seed));
    if (errors.length > 0) throw new Error(`An ID was refused: ${errors[0].reason}`);
    for (const [index, number] of numbers.entries()) this.#acknowledge(number, offsets[index]);
  }

  /** Throws unless the mapping is one to one and the audit adds up. Nothing else may be writing to the space. */
  async check() {
    const offsets = this.#offsets.slice(0, this.#sent).sort();
    const shared = offsets.find((offset, index) => offset === offsets[index - 1]);
    if (shared !== undefined) throw new Error(`Offset ${shared} was given to two IDs.`);
    for (let first = 0; first < this.#sent; first += CHECKED_AT_ONCE) {
      const numbers = numbersFrom(first, Math.min(CHECKED_AT_ONCE, this.#sent - first));
      const found = await this.#call("POST", "/ids/lookup", idsBody(numbers, this.target.seed));
      const { ids } = await this.#call("POST", "/ids/reverse", { offsets: numbers.map((each) => this.#offsets[each]) });
      for (const [index, number] of numbers.entries()) {
        this.#acknowledge(number, found.offsets[index]);
        if (ids[index] !== deviceId(number, this.target.seed)) {
          throw new Error(`Offset ${this.#offsets[number]} leads back to ${ids[index]}, and not to its own ID.`);
        }
      }
    }
    const audit = await this.#call("GET", "/ids/audit");
    const { highWater, assigned, leased, erased, gaps } = audit;
    if (assigned + leased + erased + gaps !== highWater) throw new Error(`The audit is off: ${JSON.stringify(audit)}`);
    // An offset that was used for an ID that then got another would count here.
    if (assigned - this.#assignedBefore !== this.#sent) {
      throw new Error(`${assigned - this.#assignedBefore} offsets were used for ${this.#sent} IDs.`);
    }
    const { count } = await this.#call("POST", "/count", { audience: { all: true } });
    if (count !== assigned) throw new Error(`The bitmaps hold ${count} devices, and the dictionary ${assigned}.`);
    return { devices: this.#sent, retries: this.retries, ...audit };
  }

  #acknowledge(number: number, offset: number | null): void {
    const before = this.#offsets[number];
    if (offset === null || (before !== -1 && before !== offset)) {
      throw new Error(`${deviceId(number, this.target.seed)} had offset ${before}, and now has ${offset}.`);
    }
    this.#offsets[number] = offset;
  }

  /** Sends again after a broken connection, a 429 or a 503, as a real client would. */
  async #call(method: string, path: string, body?: object) {
    const { url, token, space } = this.target;
    const init = {
      method,
      headers: { authorization: `Bearer ${token}` },
      body: body instanceof Uint8Array ? body : JSON.stringify(body),
    };
    for (let tries = 1; ; tries++, this.retries++) {
      const reply = await fetch(`${url}/v1/spaces/${space}${path}`, init)
        .then(async (response) => ({ status: response.status, text: await response.text() }))
        .catch((error) => ({ status: 503, text: String(error.cause ?? error) }));
      if (reply.status === 200) return JSON.parse(reply.text);
      if (![429, 503].includes(reply.status) || tries === MAX_TRIES) {
        throw new Error(`${method} ${path} gave ${reply.status}: ${reply.text}`);
      }
      await sleep(100);
    }
  }
}
