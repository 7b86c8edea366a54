import { ForwardingSource } from "../forwarding/forwarding-source.ts";
import { HOUR_MS } from "../platform/units.ts";
import { Intake, type IntakeFigures, type Outcome } from "./intake.ts";
import { type Pin, Pins } from "./pins.ts";

/** One log source: a pin for each recent chunk, a count of its lines, and, in the base class, its batch log. */
export class Source extends ForwardingSource {
  readonly #pins = this.lazy(() => new Pins(this.ctx.storage));
  readonly #intake = this.lazy(() => new Intake(this.ctx.storage));
  #expiredMs = 0;

  /** Notes a chunk's lines, and returns the pin of an earlier try. If there was none, `proposed` is pinned, if given. */
  async pin(chunk: string, proposed: Pin | undefined, outcome: Outcome): Promise<Pin | undefined> {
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
    return earlier;
  }

  intake(): IntakeFigures {
    return this.#intake().figures();
  }

  protected override async onAlarm(): Promise<void> {
    // Expiry reads every pin, and the sinks set far more alarms than it needs.
    const isDue = Date.now() >= this.#expiredMs + HOUR_MS;
    if (isDue) this.#expiredMs = Date.now();
    if (!isDue || this.#pins().expire(Date.now())) await this.wakeBy(this.#expiredMs + HOUR_MS);
    await super.onAlarm();
  }
}
