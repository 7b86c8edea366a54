import { MB } from "../../platform/units.ts";
import type { SinkOf } from "../settings.ts";
import type { Connect } from "./connection.ts";
import { addressOf, type OpenSocket, openSocket } from "./socket.ts";
import { syslogMessages } from "./syslog-message.ts";

/**
 * Syslog has no acknowledgement, and a write succeeds as soon as it is in a buffer. So each part has a connection of
 * its own, and counts once the server has answered our close with its own, which it does after reading everything.
 */
async function sendAndAwaitClose(socket: OpenSocket, messages: Uint8Array): Promise<void> {
  let isWritten = false;
  const write = async () => {
    await socket.write(messages);
    isWritten = true;
    await socket.end();
  };
  const awaitClose = async () => {
    if (await socket.read()) throw new Error(`${socket.name} sent a reply, so it is not a syslog server of this kind`);
    if (!isWritten) throw new Error(`${socket.name} closed the connection before it had the messages`);
  };
  await Promise.all([write(), awaitClose()]);
}

export const connectSyslog: Connect<SinkOf<"syslog">> = (sink, { signal }) => {
  const usesTls = new URL(sink.url).protocol === "tls:";
  const address = addressOf(sink.url, usesTls ? 6514 : 514);
  return {
    partBytes: MB,
    async send(part, ndjson) {
      const messages = syslogMessages(sink, part, ndjson);
      const socket = openSocket(address, usesTls, signal);
      await sendAndAwaitClose(socket, messages).finally(socket.close);
    },
  };
};
