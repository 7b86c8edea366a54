import { Buffer } from "node:buffer";
import { MB } from "../../../../platform/units.ts";
import type { OpenSocket } from "../socket.ts";
import { type Call, saslAuthenticate, saslHandshake } from "./messages.ts";
import { logIn, type Sasl } from "./sasl.ts";
import { int, ReplyReader, sized, string, struct } from "./wire.ts";

/** Room for the description of a topic with tens of thousands of partitions. */
const MAX_REPLY_BYTES = 4 * MB;
const LENGTH_BYTES = 4;
const SECURITY_ADVICE = "Check that the sink's scheme and sasl fit that listener";

/** A connection to one broker, which makes one call at a time. */
export class Broker {
  #calls = 0;

  private constructor(private readonly socket: OpenSocket) {}

  static async open(socket: OpenSocket, sasl: Sasl | undefined): Promise<Broker> {
    const broker = new Broker(socket);
    if (sasl) {
      await broker.call(saslHandshake(sasl.mechanism));
      await logIn(sasl, (message) => broker.call(saslAuthenticate(message)), crypto.randomUUID());
    }
    return broker;
  }

  async call<Reply>({ apiKey, version, body, read }: Call<Reply>): Promise<Reply> {
    const id = ++this.#calls;
    await this.socket.write(sized(struct(int(2, apiKey), int(2, version), int(4, id), string("edgetally"), body)));
    const reply = new ReplyReader(await this.#readReply());
    if (reply.int(4) !== id) throw this.#notKafka();
    return read(reply);
  }

  async #readReply(): Promise<Buffer> {
    const pieces: Uint8Array[] = [];
    let length: number | undefined;
    for (let received = 0; received < LENGTH_BYTES + (length ?? 0); ) {
      const piece = await this.socket.read();
      if (!piece) throw new Error(`${this.socket.name} closed the connection. ${SECURITY_ADVICE}`);
      pieces.push(piece);
      received += piece.length;
      if (received >= LENGTH_BYTES) length ??= Buffer.concat(pieces).readUInt32BE();
      if (length && length > MAX_REPLY_BYTES) throw this.#notKafka();
    }
    return Buffer.concat(pieces).subarray(LENGTH_BYTES);
  }

  #notKafka(): Error {
    return new Error(`${this.socket.name} does not answer as Kafka does. ${SECURITY_ADVICE}`);
  }
}
