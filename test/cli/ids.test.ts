import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { CLI, run, scratch } from "../harness/commands.ts";
import { serviceForFile } from "../harness/hooks.ts";

const service = serviceForFile();

test("opt-outs, suppressions and erased offsets are verified and moved, `--no-full` leaves them out, and advice names flags", async () => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const cli = (args: string) => run(process.execPath, [...CLI, "ids", ...args.split(" ")], home.options);
  for (const name of ["old", "new"]) await service.ok("PUT", `/v1/spaces/${name}`, { idFormat: "text" });
  await service.ok("POST", "/v1/spaces/old/ids/import", "id,offset\nann,0\nbob,1");
  await service.ok("DELETE", "/v1/spaces/old/ids/bob");
  await service.ok("POST", "/v1/spaces/old/suppressions/add", { ids: ["ann"] });
  await service.ok("POST", "/v1/spaces/old/opt-outs/add", { ids: ["ann", "unseen"] });

  await cli("export all.csv.gz --space old");
  expect((await cli("verify all.csv.gz --space old")).status).toBe(0);
  await cli("import all.csv.gz --space new");
  expect(await service.ok("GET", "/v1/spaces/new/opt-outs")).toMatchObject({ ids: ["ann"], hashed: 1 });
  expect((await service.ok("GET", "/v1/spaces/new/suppressions")).ids).toEqual(["ann"]);
  expect((await service.ok("POST", "/v1/spaces/new/ids/resolve", { ids: ["cy"] })).offsets).toEqual([2]);
  expect((await cli("export --space old --no-full")).stdout).toBe("id,offset,first_seen\nann,0,\n");

  writeFileSync(home.path("orders.csv"), "id,orders\nann,3\n");
  expect((await cli("import orders.csv --space new")).stderr).toContain("add --ignore orders");
});

test("events are imported from files, and devices are shown and erased", async () => {
  const home = scratch(service.url);
  onTestFinished(home.remove);
  const cli = (args: string) => run(process.execPath, [...CLI, ...args.split(" "), "--space", "app"], home.options);
  await service.ok("PUT", "/v1/spaces/app", { idFormat: "text" });
  writeFileSync(home.path("events.csv"), "id,when,event,os\nann,-1d,open,ios\nbob,-1d,open,web\n");
  expect((await cli("activity import events.csv")).stderr).toContain("Choose one with --time-column.");
  expect((await cli("activity import events.csv --time-column when")).stdout).toMatch(
    /^Imported 2 rows.*Properties: os/s,
  );
  expect(JSON.parse((await cli("ids profile ann")).stdout).properties).toEqual({ os: "ios" });
  writeFileSync(home.path("padded.txt"), "bob\nann \n");
  expect((await cli("ids erase padded.txt")).stderr).toContain("Nothing was erased: the ID on line 2 has spaces");
  expect((await cli("ids erase events.csv")).stdout).toContain("Erased 2 devices");
});
