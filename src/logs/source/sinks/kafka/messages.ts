import { SINK_TIMEOUT_MS } from "../../../../platform/limits/forwarding.ts";
import type { Address } from "../socket.ts";
import { array, int, NULL_STRING, type ReplyReader, sized, string, struct } from "./wire.ts";

/** One call of Kafka's protocol, and how to read its reply. */
export interface Call<Reply> {
  apiKey: number;
  version: number;
  body: Uint8Array;
  read(reply: ReplyReader): Reply;
}

const ALL_REPLICAS = -1;

const ERRORS: Record<number, string> = {
  2: "CORRUPT_MESSAGE",
  3: "UNKNOWN_TOPIC_OR_PARTITION. Create the topic",
  5: "LEADER_NOT_AVAILABLE",
  6: "NOT_LEADER_OR_FOLLOWER",
  7: "REQUEST_TIMED_OUT",
  10: "MESSAGE_TOO_LARGE. Let the topic take 1 MB, or set compression",
  17: "INVALID_TOPIC_EXCEPTION",
  19: "NOT_ENOUGH_REPLICAS",
  20: "NOT_ENOUGH_REPLICAS_AFTER_APPEND",
  29: "TOPIC_AUTHORIZATION_FAILED. Let the user write to the topic",
  33: "UNSUPPORTED_SASL_MECHANISM",
  34: "ILLEGAL_SASL_STATE. This listener may not use SASL",
  58: "SASL_AUTHENTICATION_FAILED. Check the username and password",
  87: "INVALID_RECORD. A compacted topic needs a key",
};

function check(code: number, advice = ""): void {
  if (code !== 0) throw new Error(`Kafka answered ${ERRORS[code] ?? `with error ${code}`}${advice}`);
}

export const saslHandshake = (mechanism: string): Call<void> => ({
  apiKey: 17,
  version: 1,
  body: string(mechanism.toUpperCase()),
  read(reply) {
    const code = reply.int(2);
    const offered = reply.array(() => reply.string());
    check(code, offered.length > 0 ? `. It offers ${offered.join(", ")}` : "");
  },
});

export const saslAuthenticate = (message: string): Call<string> => ({
  apiKey: 36,
  version: 0,
  body: sized(new TextEncoder().encode(message)),
  read(reply) {
    check(reply.int(2));
    reply.string(); // The error in words, which may quote credentials.
    return reply.string(4);
  },
});

/** The address of each partition's leader, where it has one. */
export const findLeaders = (topic: string): Call<(Address | undefined)[]> => ({
  apiKey: 3,
  version: 1,
  body: array([string(topic)]),
  read(reply) {
    const readBroker = (): [number, Address] => {
      const [id, host, port, _rack] = [reply.int(4), reply.string(), reply.int(4), reply.string()];
      return [id, { host, port }];
    };
    const readPartition = () => {
      const [_code, index, leader] = [reply.int(2), reply.int(4), reply.int(4)];
      for (const _ of ["replicas", "in sync"]) reply.array(() => reply.int(4));
      return { index, leader };
    };
    const brokers = new Map(reply.array(readBroker));
    const [_controller, _topics, code, _name, _isInternal] = [
      reply.int(4),
      reply.int(4),
      reply.int(2),
      reply.string(),
      reply.int(1),
    ];
    check(code);
    const partitions = reply.array(readPartition).sort((a, b) => a.index - b.index);
    if (partitions.length === 0) throw new Error("The topic has no partitions yet");
    return partitions.map(({ leader }) => brokers.get(leader));
  },
});

/** Succeeds once every replica that is in sync has each partition's records. */
export const produce = (topic: string, batches: { partition: number; records: Uint8Array }[]): Call<void> => ({
  apiKey: 0,
  version: 3,
  body: struct(
    NULL_STRING, // No transaction.
    int(2, ALL_REPLICAS),
    int(4, SINK_TIMEOUT_MS / 2),
    array([
      struct(string(topic), array(batches.map(({ partition, records }) => struct(int(4, partition), sized(records))))),
    ]),
  ),
  read(reply) {
    const readPartition = () => {
      const [partition, code, _offsetAndTime] = [reply.int(4), reply.int(2), reply.take(16)];
      check(code);
      return partition;
    };
    const readTopic = () => {
      reply.string();
      return reply.array(readPartition);
    };
    const stored = new Set(reply.array(readTopic).flat());
    if (!batches.every(({ partition }) => stored.has(partition))) throw new Error("Kafka left a partition unanswered");
  },
});
