import "../harness/sinks/trusted.ts";
import { writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { createServer } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { serviceForFile } from "../harness/hooks.ts";
import { eventually, freePort } from "../harness/programs.ts";
import { startSinkServers } from "../harness/sinks/all.ts";
import { startKafka } from "../harness/sinks/kafka.ts";
import { startRsyslog } from "../harness/sinks/rsyslog.ts";
import { listen, makeCertificate, scratchDirectory } from "../harness/sinks/server.ts";
import { newSource } from "../logs/source/forwarding/source.ts";
import { sinkContract } from "../logs/source/sinks/contract.ts";

let real: Awaited<ReturnType<typeof startSinkServers>>;
const service = serviceForFile();
beforeAll(async () => {
  real = await startSinkServers();
});
afterAll(async () => {
  await real?.stop();
});

/** Sends records to a sink on `server` with some settings changed. */
async function sendTo(server, changes = {}, fields?, count = 3) {
  const source = newSource(service);
  const { name } = source;
  await source.put({ sinks: [{ ...server.sink(name), ...changes }] });
  const sent = await source.send(source.make(count, fields));
  const error = async () => (await source.failing(name)).lastError.message;
  return { source, name, sent, error, delivered: () => source.delivered(name) };
}

async function started<Server extends { stop() }>(starting: Promise<Server>): Promise<Server> {
  const server = await starting;
  onTestFinished(() => server.stop());
  return server;
}

test("S3 refuses a wrong key, and the error says so without it", async () => {
  const { error } = await sendTo(real.servers.s3, { secretAccessKey: "not-the-secret" });
  expect(await error()).toBe("The server answered 403 SignatureDoesNotMatch");
});

describe("syslog", () => {
  test.each(["octet-counting", "newline"])("rsyslog reads the header with %s framing", async (framing) => {
    const { syslog } = real.servers;
    const statuses = (index: number) => ({ status: [200, 404, 502][index] });
    const { name, sent, delivered } = await sendTo(syslog, { framing, facility: 17 }, statuses);
    await delivered();
    await eventually("rsyslog's file", () => syslog.messages(name).length === 3);
    const header = { version: "1", host: name, messageId: "access" };
    expect(syslog.messages(name)).toMatchObject(
      [142, 140, 139].map((priority, index) => ({ ...header, priority, time: sent[index].time })),
    );
  });

  test.each(["syslog", "relp"])(
    "a record that is longer than rsyslog allows arrives whole, in pieces, by %s",
    async (kind) => {
      const server = real.servers[kind];
      const { name, sent, delivered } = await sendTo(server, {}, () => ({ path: `/${"é x".repeat(2000)}` }), 1);
      await delivered();
      await eventually("rsyslog's file", () => server.messages(name).length === 3);
      const messages = server.messages(name);
      expect(messages.map(({ messageId }) => messageId)).toEqual(["access-1/3", "access-2/3", "access-3/3"]);
      expect([JSON.parse(messages.map(({ text }) => text).join(""))]).toEqual(sent);
    },
  );

  test("rsyslog takes RELP over TLS", async () => {
    const server = await started(startRsyslog(real.certificate, { relp: true }));
    const { name, sent, source } = await sendTo(server);
    await source.delivered(name, 5000);
    await expect.poll(() => server.records(name)).toEqual(sent);
  });

  test("a certificate that is not trusted is refused", async () => {
    const certificate = makeCertificate();
    onTestFinished(certificate.remove);
    const server = await started(startRsyslog(certificate));
    const { name, error } = await sendTo(server);
    expect(await error()).toMatch(/trusted certificate/);
    expect(server.messages(name)).toEqual([]);
  });

  test("a TLS server that dies with the messages unread gets them again", async () => {
    const { key, cert } = real.certificate;
    const lines: string[] = [];
    let hasDied = false;
    const server = await started(
      listen(
        createServer({ key, cert, allowHalfOpen: true }, async (socket) => {
          const received = await text(socket.iterator({ destroyOnReturn: false })).catch(() => "");
          if (!hasDied) {
            hasDied = true;
            return server.down();
          }
          lines.push(...received.split("\n").slice(0, -1));
          socket.end();
        }),
      ),
    );
    const sink = (name: string) => ({
      name,
      type: "syslog",
      url: `tls://127.0.0.1:${server.port}`,
      framing: "newline",
    });
    const { error, delivered } = await sendTo({ sink });
    expect(await error()).toMatch(/connection to/);
    await server.up();
    await delivered();
    expect(lines).toHaveLength(3);
  });

  test("plain text to a TLS port does not count as delivered", async () => {
    const server = real.servers["syslog-tls"];
    const { error } = await sendTo(server, { url: server.sink("").url.replace("tls:", "tcp:") });
    expect(await error()).toMatch(/hung up first|connection to/);
  });
});

describe("Kafka", () => {
  test("gzipped, keyed messages go to the partitions that librdkafka picks for Java's partitioner", async () => {
    const { kafka } = real.servers;
    const devices = (index: number) => ({ userAgent: `é${"k".repeat(index % 7)}${index % 30}` });
    const { name, sent, delivered } = await sendTo(kafka, { key: "userAgent", compression: "gzip" }, devices, 100);
    await delivered();
    const { file, remove } = scratchDirectory("keys");
    onTestFinished(remove);
    writeFileSync(file("keys"), sent.map(({ userAgent, path }) => `${userAgent}|${path}\n`).join(""));
    await kafka.kcat("-P", "-t", "reference", "-K|", "-X", "partitioner=murmur2", "-l", file("keys"));
    const places = (messages) => messages.map(({ partition, offset, key }) => [partition, offset, key].join()).sort();
    const messages = await kafka.messages(name);
    expect(places(messages)).toEqual(places(await kafka.messages("reference")));
    expect(new Set(messages.map(({ partition }) => partition)).size).toBe(4);
    expect(messages[0].headers).toEqual(["edgetally-batch", expect.stringMatching(/^\d+-/)]);
  });

  test.each(["plain", "scram-sha-256"])("logs in with %s", async (mechanism) => {
    const sasl = { mechanism, username: "a,b=c", password: "pässword, = x" };
    const server = await started(startKafka({ certificate: real.certificate, sasl }));
    const { name, sent, delivered } = await sendTo(server);
    await delivered();
    expect(await server.records(name)).toEqual(sent);
  });

  test.each([
    [{ password: "not-the-password" }, /SASL_AUTHENTICATION_FAILED/],
    [{ mechanism: "PLAIN" }, /UNSUPPORTED_SASL_MECHANISM. It offers SCRAM-SHA-512/],
    [undefined, /127\.0\.0\.1/],
  ])("a login with %o is refused with the cause", async (change, cause) => {
    const server = real.servers["kafka-tls"];
    const { error } = await sendTo(server, { sasl: change && { ...server.sink("").sasl, ...change } });
    expect(await error()).toMatch(cause);
    expect(service.output.join()).not.toMatch(/not-the-password|test-kafka-password/);
  });

  test("another broker is asked when the first is down", async () => {
    const { kafka } = real.servers;
    const changes = { url: `kafka://127.0.0.1:${await freePort()}/spare`, brokers: [new URL(kafka.sink("").url).host] };
    const { sent, delivered } = await sendTo(kafka, changes);
    expect(await delivered()).toMatchObject({ failures: 0 });
    expect(await kafka.records("spare")).toEqual(sent);
  });
});

sinkContract(["r2", "http", "s3", "syslog", "syslog-tls", "relp", "kafka", "kafka-tls"], () => ({
  service,
  ...real,
}));
