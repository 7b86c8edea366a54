import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";
import { connect, createServer, type Socket } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { type Certificate, listen } from "./server.ts";

const [METADATA, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE] = [3, 17, 18, 36];
const SASL_AUTHENTICATION_FAILED = 58;

export interface Security {
  certificate?: Certificate;
  sasl?: { mechanism: string; username: string; password: string };
}

function int(bytes: number, value: number): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntBE(value, 0, bytes);
  return buffer;
}

const sized = (bytes: number, ...parts: Buffer[]) => Buffer.concat([int(bytes, Buffer.concat(parts).length), ...parts]);

function onFrames(socket: Socket, take: (frame: Buffer) => void): void {
  let held = Buffer.alloc(0);
  socket.on("data", (piece) => {
    held = Buffer.concat([held, piece]);
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE()) {
      const frame = held.subarray(4, 4 + held.readUInt32BE());
      held = held.subarray(4 + frame.length);
      take(frame);
    }
  });
}

/** The server's side of a login. It yields challenges, and returns its last word, or nothing to refuse. */
function* login({ mechanism, username, password }: Security["sasl"], first: string) {
  if (mechanism === "plain") return first.endsWith(`\0${username}\0${password}`) ? "" : undefined;
  const hash = mechanism.replace("scram-sha-", "sha");
  const hmac = (key: Buffer, text: string) => createHmac(hash, key).update(text).digest();
  const [, bare, name, nonce] = /^n,,(n=([^,]*),r=(.*))$/.exec(first);
  const salt = randomBytes(16);
  const challenge = `r=${nonce}${randomBytes(8).toString("hex")},s=${salt.toString("base64")},i=4096`;
  const [answer, proof] = (yield challenge).split(",p=");
  const salted = pbkdf2Sync(password, salt, 4096, Number(hash.slice(3)) / 8, hash);
  const stored = createHash(hash).update(hmac(salted, "Client Key")).digest();
  const said = `${bare},${challenge},${answer}`;
  const signature = hmac(stored, said);
  const clientKey = Buffer.from(proof, "base64").map((byte, index) => byte ^ signature[index]);
  const isKnown = name.replaceAll("=2C", ",").replaceAll("=3D", "=") === username;
  if (!isKnown || !createHash(hash).update(clientKey).digest().equals(stored)) return undefined;
  return `v=${hmac(hmac(salted, "Server Key"), said).toString("base64")}`;
}

function withSaslVersions(reply: Buffer): Buffer {
  if (reply.readInt16BE(4) !== 0) return reply;
  const added = [SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0].map((value) => int(2, value));
  return Buffer.concat([reply.subarray(0, 6), int(4, reply.readInt32BE(6) + 2), ...added, reply.subarray(10)]);
}

function withGatewayPorts(reply: Buffer, ports: Map<number, number>): Buffer {
  const host = "127.0.0.1";
  for (let at = reply.indexOf(host); at >= 0; at = reply.indexOf(host, at + 1)) {
    reply.writeInt32BE(ports.get(reply.readInt32BE(at + host.length)), at + host.length);
  }
  return reply;
}

function relay(client: Socket, brokerPort: number, ports: Map<number, number>, sasl: Security["sasl"]): void {
  const broker = connect(brokerPort, "127.0.0.1");
  broker.on("error", () => {}).on("close", () => client.destroy());
  client.on("error", () => {}).on("close", () => broker.destroy());
  const asked = new Map<number, number>();
  let isAdmitted = !sasl;
  let steps: ReturnType<typeof login>;
  onFrames(client, (request) => {
    const api = request.readInt16BE();
    const body = request.subarray(10 + request.readInt16BE(8));
    const answer = (...parts: Buffer[]) => client.write(sized(4, request.subarray(4, 8), ...parts));
    if (sasl && api === SASL_HANDSHAKE) {
      const offered = Buffer.from(sasl.mechanism.toUpperCase());
      answer(int(2, offered.equals(body.subarray(2)) ? 0 : 33), int(4, 1), sized(2, offered));
    } else if (sasl && api === SASL_AUTHENTICATE) {
      steps ??= login(sasl, String(body.subarray(4)));
      const { done, value } = steps.next(String(body.subarray(4)));
      isAdmitted = done && value !== undefined;
      answer(
        int(2, value === undefined ? SASL_AUTHENTICATION_FAILED : 0),
        int(2, -1),
        sized(4, Buffer.from(value ?? "")),
      );
    } else if (isAdmitted || api === API_VERSIONS) {
      asked.set(request.readInt32BE(4), api);
      broker.write(sized(4, request));
    } else client.destroy();
  });
  onFrames(broker, (reply) => {
    const api = asked.get(reply.readInt32BE());
    if (api === METADATA) withGatewayPorts(reply, ports);
    client.write(sized(4, api === API_VERSIONS && sasl ? withSaslVersions(reply) : reply));
  });
}

/** What librdkafka's mock brokers lack: a listener for each that has TLS and SASL, and that can go down and come back. */
export async function startGateways(brokerPorts: number[], { certificate, sasl }: Security) {
  const ports = new Map<number, number>();
  return Promise.all(
    brokerPorts.map(async (brokerPort) => {
      const serve = (client: Socket) => relay(client, brokerPort, ports, sasl);
      const { key, cert } = certificate ?? {};
      const gateway = await listen(certificate ? createTlsServer({ key, cert }, serve) : createServer(serve));
      ports.set(brokerPort, gateway.port);
      return gateway;
    }),
  );
}
