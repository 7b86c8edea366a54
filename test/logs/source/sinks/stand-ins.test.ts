// Sinks against servers that behave as a store or a syslog server does when it is strict, or crashes.
import { createHash } from "node:crypto";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { regionInHost } from "../../../../src/logs/source/sinks/s3-region.ts";
import { useLogService } from "../../../harness/log-service.ts";
import { listen } from "../../../harness/sinks/server.ts";
import { newSource } from "../forwarding/source.ts";

const logs = useLogService();

async function sendTo(server, sink: (host: string) => object) {
  const { port, stop } = await listen(server);
  onTestFinished(stop);
  const source = newSource(logs.service);
  await source.put({ sinks: [{ name: "sink", ...sink(`127.0.0.1:${port}`) }] });
  await source.send(source.make(3));
  return source;
}

/** A bucket in fr-par with Object Lock. */
const strictStore = () =>
  createHttpServer(async (request, response) => {
    const { authorization, "content-md5": md5 } = request.headers;
    const body = await buffer(request);
    const refuse = (code: string, more = "") =>
      response.writeHead(400).end(`<Error><Code>${code}</Code>${more}</Error>`);
    if (!authorization.includes("/fr-par/s3/")) refuse("AuthorizationHeaderMalformed", "<Region>fr-par</Region>");
    else if (md5 !== createHash("md5").update(body).digest("base64")) refuse("InvalidRequest");
    else response.end();
  });
const s3 = (host: string) => ({
  type: "s3",
  url: `http://${host}/bucket`,
  accessKeyId: "key",
  secretAccessKey: "secret",
});

test("a store with Object Lock, in a region that its host does not name, takes an upload", async () => {
  const source = await sendTo(strictStore(), s3);
  expect(await source.delivered("sink")).toMatchObject({ deliveredRecords: 3, failures: 0 });
});

test("a region that was set is kept, and the error names the right one", async () => {
  const source = await sendTo(strictStore(), (host) => ({ ...s3(host), region: "nl-ams" }));
  expect((await source.failing("sink")).lastError.message).toMatch(/400 AuthorizationHeaderMalformed.*region fr-par/);
});

test.each([
  ["logs.s3.fr-par.scw.cloud", "fr-par"],
  ["s3.eu-central-2.wasabisys.com", "eu-central-2"],
  ["logs.s3.gra.io.cloud.ovh.net", "gra"],
  ["logs.fsn1.your-objectstorage.com", "fsn1"],
  ["tenant.compat.objectstorage.uk-london-1.oraclecloud.com", "uk-london-1"],
  ["s3.wasabisys.com", undefined],
  ["s3.internal.example.com", undefined],
])("the region of %s is %s", (host, region) => {
  expect(regionInHost(`https://${host}/folder`)).toBe(region);
});

test("a syslog server that reads everything, and dies half a second later with it in memory, gets it again", async () => {
  const written: string[] = [];
  let crashes = 1;
  const server = createServer((socket) => {
    let queue = "";
    socket.on("data", (text) => (queue += text));
    if (crashes-- > 0) setTimeout(() => socket.destroy(), 500);
    else socket.on("end", () => written.push(...queue.trimEnd().split("\n")));
  });
  const source = await sendTo(server, (host) => ({ type: "syslog", url: `tcp://${host}`, framing: "newline" }));
  expect(await source.delivered("sink")).toMatchObject({ deliveredRecords: 3, failures: 1 });
  expect(written).toHaveLength(3);
});

test("a RELP server gets again what it refused or did not acknowledge", async () => {
  const replies = ["2 rsp 6 200 OK\n3 rsp 8 500 full\n", "2 rsp 6 200 OK\n0 serverclose 0\n"];
  const server = createServer((socket) => {
    const reply = replies.shift() ?? "2 rsp 6 200 OK\n4 rsp 6 200 OK\n3 rsp 6 200 OK\n";
    socket.once("data", () => {
      socket.write("1 rsp 21 200 OK\nrelp_version=0\n");
      socket.once("data", () => socket.write(reply.slice(0, 9), () => socket.write(reply.slice(9))));
    });
  });
  const source = await sendTo(server, (host) => ({ type: "syslog", url: `relp://${host}` }));
  // Each retry is asked for, so that the test does not wait out the backoff.
  for (const count of [1, 2]) {
    await source.until("sink", ({ failures }) => failures >= count);
    await source.retry("sink");
  }
  expect(await source.delivered("sink")).toMatchObject({ deliveredRecords: 3, failures: 2 });
  expect(logs.service.output.join()).toMatch(/status 500.*ended the session \(serverclose\)/);
});
