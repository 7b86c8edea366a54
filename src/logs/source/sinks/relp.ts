// RELP is syslog with an acknowledgement for each message. A frame is `NUMBER COMMAND LENGTH[ DATA]` and a newline.
import { KB, MB } from "../../../platform/units.ts";
import type { SinkOf } from "../forwarding/settings.ts";
import type { Connect } from "./connection.ts";
import { addressOf, type OpenSocket, openSocket } from "./socket.ts";
import { syslogMessages } from "./syslog-message.ts";

const DEFAULT_PORT = 20514;
const OFFERS = "relp_version=0\nrelp_software=edgetally\ncommands=syslog";
const MAX_REPLY_LENGTH = 4 * KB;
const HEADER = /^(\d{1,9}) ([a-z]{1,32}) (\d{1,9})(?=[ \n])/;

class Session {
  #nextNumber = 1;
  /** What has been read and not yet used, with one character for each byte. */
  #received = "";

  constructor(private readonly socket: OpenSocket) {}

  /** Sends a command for each ASCII text, and resolves once the server has accepted them all. */
  async send(command: string, texts: string[]): Promise<void> {
    const waiting = new Set<number>();
    const frames = texts.map((text) => {
      waiting.add(this.#nextNumber);
      return `${this.#nextNumber++} ${command} ${text.length} ${text}\n`;
    });
    // A server whose replies are not read stops reading too, so both go on at once.
    await Promise.all([this.socket.write(new TextEncoder().encode(frames.join(""))), this.#acknowledged(waiting)]);
  }

  async #acknowledged(waiting: Set<number>): Promise<void> {
    const { name } = this.socket;
    while (waiting.size > 0) {
      const { number, command, data } = await this.#readFrame();
      if (command !== "rsp" || !waiting.delete(number)) throw new Error(`${name} ended the session (${command})`);
      // The rest of a reply may quote a record.
      if (!data.startsWith("200"))
        throw new Error(`${name} refused a message with the status ${Number.parseInt(data, 10)}`);
    }
  }

  async #readFrame(): Promise<{ number: number; command: string; data: string }> {
    const { name } = this.socket;
    for (;;) {
      const [header, number, command, length] = HEADER.exec(this.#received) ?? [];
      const end = header ? header.length + (Number(length) > 0 ? 1 + Number(length) : 0) : Number.POSITIVE_INFINITY;
      if (header && this.#received.length > end) {
        const data = this.#received.slice(header.length + 1, end);
        this.#received = this.#received.slice(end + 1);
        return { number: Number(number), command, data };
      }
      if (this.#received.length > MAX_REPLY_LENGTH) throw new Error(`${name} does not speak RELP. Check the port`);
      const piece = await this.socket.read();
      if (!piece) throw new Error(`${name} hung up. Check that it speaks RELP, and whether it expects relp+tls://`);
      this.#received += new TextDecoder("latin1").decode(piece);
    }
  }
}

export const connectRelp: Connect<SinkOf<"syslog">> = (sink, { signal }) => {
  let session: Session | undefined;
  return {
    partBytes: MB,
    async send(part, ndjson) {
      if (!session) {
        session = new Session(openSocket(addressOf(sink.url, DEFAULT_PORT), /^relp\+tls:/i.test(sink.url), signal));
        await session.send("open", [OFFERS]);
      }
      await session.send("syslog", syslogMessages(sink, part, ndjson));
    },
  };
};
