import { gzip } from "../../../../platform/http/compression.ts";
import { fanOut } from "../../../../platform/objects/call.ts";
import { withTimeout } from "../../../../platform/objects/timeout.ts";
import { KB, SECOND_MS } from "../../../../platform/units.ts";
import { fieldReader } from "../../../parse/rules/conditions.ts";
import { parseRecords, splitLines } from "../../forwarding/lines.ts";
import type { SinkOf } from "../../forwarding/settings.ts";
import type { Connect, Connection, Part } from "../connection.ts";
import { type Address, addressOf, openSocket } from "../socket.ts";
import { Broker } from "./broker.ts";
import { findLeaders, produce } from "./messages.ts";
import { type Message, partitionOf, recordBatch } from "./records.ts";

const BOOTSTRAP_TIMEOUT_MS = 8 * SECOND_MS;
/** An object may wait on six connections at most, and other sinks need theirs. */
const BROKERS_AT_ONCE = 2;

const encoder = new TextEncoder();

function messagesOf(ndjson: Uint8Array, keyField: string | undefined): Message[] {
  const values = splitLines(ndjson);
  if (!keyField) return values.map((value) => ({ value }));
  const keyOf = fieldReader(keyField);
  return parseRecords(ndjson).map(({ record }, index) => {
    const key = keyOf(record);
    return { key: key === undefined ? undefined : encoder.encode(String(key)), value: values[index] };
  });
}

/** It has no retries of its own: after any failure the sink connects afresh, and so finds the leaders again. */
class Producer implements Connection {
  /** Even the shortest records, with a key and a header added to each, then stay under the 1 MB that a topic takes by default. */
  readonly partBytes = 192 * KB;
  readonly #topic: string;
  readonly #usesTls: boolean;
  readonly #brokers = new Map<string, Broker>();
  #leaders: (Address | undefined)[] | undefined;

  constructor(
    private readonly sink: SinkOf<"kafka">,
    private readonly signal: AbortSignal,
  ) {
    const { pathname, protocol } = new URL(sink.url);
    this.#topic = pathname.slice(1);
    this.#usesTls = protocol === "kafka+tls:";
  }

  async send({ source, batchId }: Part, ndjson: Uint8Array): Promise<void> {
    this.#leaders ??= await this.#findLeaders();
    const leaders = this.#leaders;
    const unkeyed = partitionOf(encoder.encode(source), leaders.length);
    const byPartition = Map.groupBy(messagesOf(ndjson, this.sink.key), ({ key }) =>
      key ? partitionOf(key, leaders.length) : unkeyed,
    );
    const byLeader = Map.groupBy(byPartition, ([partition]) => {
      if (!leaders[partition]) throw new Error(`Partition ${partition} of ${this.#topic} has no leader`);
      return leaders[partition];
    });
    const compress = this.sink.compression === "gzip" ? gzip : undefined;
    await fanOut(byLeader, BROKERS_AT_ONCE, async ([leader, partitions]) => {
      const batches = partitions.map(([partition, messages]) => ({
        partition,
        records: recordBatch(messages, { header: ["edgetally-batch", batchId], timeMs: Date.now(), gzip: compress }),
      }));
      await (await this.#broker(leader)).call(produce(this.#topic, batches));
    });
  }

  async #broker(address: Address): Promise<Broker> {
    const name = `${address.host}:${address.port}`;
    const broker =
      this.#brokers.get(name) ?? (await Broker.open(openSocket(address, this.#usesTls, this.signal), this.sink.sasl));
    this.#brokers.set(name, broker);
    return broker;
  }

  async #findLeaders(): Promise<(Address | undefined)[]> {
    const { url, brokers = [], sasl } = this.sink;
    const urls = [url, ...brokers.map((broker) => `kafka://${broker}`)];
    // An attempt times out after a few brokers that hang, so each attempt begins at a random one.
    urls.push(...urls.splice(0, Math.floor(Math.random() * urls.length)));
    let failure: unknown;
    for (const each of urls) {
      const socket = openSocket(addressOf(each, 9092), this.#usesTls, this.signal);
      try {
        const asking = Broker.open(socket, sasl).then((broker) => broker.call(findLeaders(this.#topic)));
        return await withTimeout(BOOTSTRAP_TIMEOUT_MS, asking);
      } catch (error) {
        failure = error;
      } finally {
        socket.close();
      }
    }
    throw failure;
  }
}

export const connectKafka: Connect<SinkOf<"kafka">> = (sink, { signal }) => new Producer(sink, signal);
