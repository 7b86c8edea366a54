import { ForwardingSource } from "../forwarding/forwarding-source.ts";
import { HOUR_MS } from "../platform/units.ts";
import { Intake, type IntakeFigures, type Outcome } from "./intake.ts";
import { type Pin, Pins } from "./pins.ts";
import { unreadKeptMs } from "./unread/keeping.ts";
import { type NewUnread, type UnreadPage, UnreadStore } from "./unread/store.ts";

/** One log source: a pin for each recent chunk, a count of its lines, those it could not read, and, in the base class, its batch log. */
export class Source extends ForwardingSource {
  readonly #pins = this.lazy(() => new Pins(this.ctx.storage));
  readonly #intake = this.lazy(() => new Intake(this.ctx.storage));
  readonly #unread = this.lazy(() => new UnreadStore(this.ctx.storage));
  #expiredMs = 0;

  /**
   * Notes a chunk's lines, and returns the pin of an earlier try. If there was none, `proposed` is pinned, if given.
   * `wasUnread` says that an earlier try is waiting to be replayed.
   */
  async pin(
    chunk: string,
    proposed: Pin | undefined,
    outcome: Outcome,
  ): Promise<{ earlier?: Pin; wasUnread: boolean; forwards: boolean }> {
    let earlier = this.#pins().get(chunk);
    if (proposed && earlier?.withheld) {
      const admitted = [...new Set([...earlier.admitted, ...proposed.admitted])];
      earlier = { ...earlier, admitted, withheld: proposed.withheld };
      this.#pins().put(chunk, earlier);
    } else if (proposed && !earlier) {
      this.#pins().put(chunk, proposed);
    }
    this.#intake().note(outcome, earlier !== undefined, Date.now());
    await this.wakeBy(Date.now() + HOUR_MS);
    return { earlier, wasUnread: this.#unread().holds(chunk), forwards: this.keepsBatches };
  }

  intake(): IntakeFigures {
    return this.#intake().figures();
  }

  /** Says whether the lines are now kept. They are not if they have been replayed or discarded already. */
  async keepUnread(batch: NewUnread): Promise<boolean> {
    const isKept = this.transaction(() => this.#unread().keep(batch));
    await this.wakeBy(Date.now() + HOUR_MS);
    return isKept;
  }

  settleUnread(name: string): void {
    this.transaction(() => this.#unread().settle(name));
  }

  async listUnread(after: number, limit: number): Promise<UnreadPage> {
    await this.#expireUnread();
    return this.#unread().page(after, limit);
  }

  readUnread(sequence: number): Uint8Array | undefined {
    return this.#unread().read(sequence);
  }

  discardUnread(): void {
    this.transaction(() => this.#unread().expire(Number.MAX_SAFE_INTEGER));
  }

  override async eraseForwarding(): Promise<void> {
    this.discardUnread();
    await super.eraseForwarding();
  }

  /** Goes by the settings of today, so that lines go when a source stops keeping them. Says whether any are left. */
  async #expireUnread(): Promise<boolean> {
    if (this.#unread().isEmpty) return false;
    const keptMs = await unreadKeptMs(this.env, this.objectName, 0);
    this.transaction(() => this.#unread().expire(Date.now() - keptMs));
    return !this.#unread().isEmpty;
  }

  async #expire(): Promise<boolean> {
    const hasPins = this.#pins().expire(Date.now());
    return (await this.#expireUnread()) || hasPins;
  }

  protected override async onAlarm(): Promise<void> {
    // Expiry reads every pin, and the sinks set far more alarms than it needs.
    const isDue = Date.now() >= this.#expiredMs + HOUR_MS;
    if (isDue) this.#expiredMs = Date.now();
    if (!isDue || (await this.#expire())) await this.wakeBy(this.#expiredMs + HOUR_MS);
    await super.onAlarm();
  }
}
