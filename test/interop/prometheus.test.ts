import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { logBatches } from "../harness/log-generator.ts";
import { useLogService } from "../harness/log-service.ts";
import { eventually, freePort, startProgram } from "../harness/programs.ts";

const logs = useLogService();

test("promtool finds nothing wrong with a scrape", async () => {
  for (const batch of logBatches("json", 2, 1000, { seed: 1, keys: 100 })) await logs.send(batch);
  await logs.send([
    { path: '/a"b\\c\n', upstreamDuration: 1, deviceId: "a".repeat(32) },
    { path: "/x\ud800" },
    { path: "/x\ud801" },
  ]);
  await logs.service.ok("POST", "/v1/snapshots");
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], {
    input: await logs.service.ok("GET", "/metrics"),
  });
  expect([status, `${stdout}${stderr}`]).toEqual([0, ""]);
});

test("Prometheus scrapes with a metrics token, and rate() is right across kill -9", async () => {
  const { token } = await logs.token({ scopes: ["metrics"], domains: ["*"] });
  const [port, directory] = [await freePort(), logs.service.dataDirectory];
  const job = {
    job_name: "edgetally",
    authorization: { credentials: token },
    static_configs: [{ targets: [new URL(logs.service.url).host] }],
  };
  writeFileSync(
    join(directory, "prometheus.yml"),
    JSON.stringify({ global: { scrape_interval: "1s" }, scrape_configs: [job] }),
  );
  const flags = [
    `--config.file=${directory}/prometheus.yml`,
    `--storage.tsdb.path=${directory}/tsdb`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const prometheus = await startProgram("prometheus", flags, { port });
  onTestFinished(() => prometheus.stop());
  const query = async (expression: string, time = "") => {
    const reply = await fetch(
      `http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query: expression, time })}`,
    );
    const { data, error } = await reply.json();
    if (error) throw new Error(error);
    return data.result[0];
  };
  const counter = 'edgetally_http_requests_total{domain="steady.example"}';
  let sent = 0;
  const sendAndWait = async () => {
    await logs.send(Array(100).fill({ host: "steady.example" }));
    sent += 100;
    await eventually(`${sent} requests in Prometheus`, async () => Number((await query(counter)).value[1]) === sent);
  };

  for (let round = 0; round < 3; round++) await sendAndWait();
  await logs.service.kill();
  await eventually("a failed scrape", async () => (await query("up")).value[1] === "0");
  await logs.service.resume();
  for (let round = 0; round < 3; round++) await sendAndWait();

  const { values } = await query(`${counter}[10m]`);
  const [[firstTime], [lastTime]] = [values[0], values.at(-1)];
  const range = `[${Math.round(1000 * (lastTime - firstTime)) + 1}ms]`;
  expect((await query(`resets(${counter}${range})`, lastTime)).value[1]).toBe("0");
  expect((await query(`rate(${counter}${range})`, lastTime)).value[1] * (lastTime - firstTime)).toBeCloseTo(500, 0);
  expect((await query('edgetally_top_requests{dimension="path",key=~"/x."}')).value[1]).toBe("2");
});
