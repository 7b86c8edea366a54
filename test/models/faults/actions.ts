// What the clients do. Each action enters a write in the model once the service has acknowledged it.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { slotOf } from "../../../src/logs/metrics/slots.ts";
import { partitionsOf, split } from "../../harness/partitions.ts";
import type { Service } from "../../harness/service.ts";
import { deviceId } from "../ids/stream.ts";
import type { Client } from "./injector.ts";
import { DOMAINS, type LogRecord, type Model, OLD_DOMAINS, SPACE } from "./model.ts";

export interface Turn {
  send: Client;
  /** For what `send` cannot do: a slow upload, and a look inside an object. */
  service: Service;
  model: Model;
  /** Adds to the tally of the run. */
  count(what: string): void;
  random: () => number;
  /** No other action has this one. */
  serial: number;
  /** Devices are drawn from the numbers below this. It grows, so that some are new and clients overlap. */
  population: number;
}

/** Devices that one action has to itself are numbered from here. */
const PRIVATE_DEVICES = 1_000_000;
const privateDevices = ({ serial }: Turn) => [0, 1, 2].map((n) => deviceId(PRIVATE_DEVICES + 3 * serial + n));

const below = ({ random }: Turn, bound: number) => Math.floor(random() * bound);
const oneOf = <Item>(turn: Turn, items: Item[]) => items[below(turn, items.length)];
const someDevice = (turn: Turn) => deviceId(Math.floor(Math.sqrt(turn.random()) * turn.population));
const someDevices = (turn: Turn, most = 30) => Array.from({ length: 1 + below(turn, most) }, () => someDevice(turn));

async function post({ send }: Turn, records: LogRecord[]) {
  const report = await send("POST", "/v1/logs?source=faults", records.map((each) => JSON.stringify(each)).join("\n"));
  assert.deepEqual([report.accepted, report.rejected, report.devicesRefused ?? 0], [records.length, 0, 0]);
  return report;
}

export async function sendLogs(turn: Turn, hosts = () => oneOf(turn, [...DOMAINS, ...OLD_DOMAINS])) {
  const { model } = turn;
  const records = Array.from({ length: 2 + below(turn, 30) }, (_, line) => ({
    requestId: `${turn.serial}-${line}`,
    time: new Date(model.noonMs(oneOf(turn, model.days)) + below(turn, 3_600_000)).toISOString(),
    host: hosts(),
    path: `/page/${below(turn, 20)}`,
    status: oneOf(turn, [200, 200, 404]),
    bytes: below(turn, 10_000),
    deviceId: turn.random() < 0.3 ? someDevice(turn) : undefined,
  }));
  model.recordsTried += records.length;
  await post(turn, records);
  model.batches.push(records);
  for (const { deviceId: id, time } of records) if (id) model.marked([id], model.dayOf(time));
}

async function sendLogsAgain(turn: Turn) {
  const records = oneOf(turn, turn.model.batches);
  assert.equal((await post(turn, records)).duplicates, records.length);
}

/** A read in the midst of faults shows all that was acknowledged before it, and nothing that was never sent. */
async function readLogs({ send, model }: Turn) {
  const atLeast = model.batches.flat().length;
  let requests = 0;
  for (const domain of [...DOMAINS, ...OLD_DOMAINS]) {
    const summary = await send("GET", `/v1/domains/${domain}/summary`);
    // The snapshot, which stands in for a domain that is down, says that it is old.
    if (summary.stale) return;
    requests += summary.requests - (model.oldRequests.get(domain) ?? 0);
  }
  assert.ok(requests >= atLeast && requests <= model.recordsTried, `${requests} requests, of ${atLeast} acknowledged`);
}

async function resolve(turn: Turn) {
  const ids = someDevices(turn);
  turn.model.assigned(ids, (await turn.send("POST", `${SPACE}/ids/resolve`, { ids })).offsets);
}

async function importIds(turn: Turn) {
  const ids = [...new Set(someDevices(turn))];
  const day = oneOf(turn, turn.model.days);
  const table = ["id,first_seen", ...ids.map((id) => `${id},${day}`)].join("\n");
  const { imported, unchanged } = await turn.send("POST", `${SPACE}/ids/import`, table);
  assert.equal(imported + unchanged, ids.length);
  turn.model.assigned(ids);
  for (const id of ids) turn.model.dated.get(day).add(id);
}

async function markActive(turn: Turn) {
  const [ids, time] = [someDevices(turn), oneOf(turn, turn.model.days)];
  await turn.send("POST", `${SPACE}/activity`, { ids, time, event: oneOf(turn, [undefined, "open"]) });
  turn.model.marked(ids, time);
}

export async function addReaders(turn: Turn) {
  const ids = someDevices(turn, 60);
  await turn.send("POST", `${SPACE}/sets/readers/add`, { ids });
  turn.model.assigned(ids);
  for (const id of ids) turn.model.readers.add(id);
}

async function editOwnSet(turn: Turn) {
  const path = `${SPACE}/sets/own${turn.serial}`;
  const [first, removed] = [someDevices(turn), someDevices(turn)];
  await turn.send("PUT", path, first.join("\n"));
  turn.model.assigned(first);
  await turn.send("POST", `${path}/remove`, { ids: removed }, { key: `${turn.serial}` });
  const { ids } = await turn.send("POST", `${SPACE}/members`, { audience: { set: `own${turn.serial}` } });
  assert.deepEqual(new Set(ids), new Set(first.filter((id) => !removed.includes(id))));
}

/** The upload lists the set's own members, so the edits must show afterwards whether it ends well or fails. */
async function editDuringUpload(turn: Turn) {
  const { send, service, model } = turn;
  const name = `raced${turn.serial}`;
  const path = `${SPACE}/sets/${name}`;
  const [listed, added] = [someDevices(turn), someDevices(turn)];
  const removed = listed.slice(0, 3);
  await send("POST", `${path}/add`, { ids: listed });
  model.assigned(listed);

  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const upload = service.request("PUT", path, readable).catch(() => undefined);
  let isOver = false;
  upload.then(() => {
    isOver = true;
  });
  writer.write(new TextEncoder().encode(`${listed.join("\n")}\n`)).catch(() => {});
  const staged = `SELECT 1 FROM blobs WHERE key = 'audiences/v1/uploads/set/${name}'`;
  const hasBegun = async () => (await service.sql("SPACE", model.spaceKey, staged).catch(() => [])).length > 0;
  while (!isOver && !(await hasBegun())) await sleep(5);

  await send("POST", `${path}/add`, { ids: added });
  model.assigned(added);
  await send("POST", `${path}/remove`, { ids: removed }, { key: `${turn.serial}` });
  writer.close().catch(() => {});
  if ((await upload)?.status === 200) turn.count("uploads that raced with edits");
  const { ids } = await send("POST", `${SPACE}/members`, { audience: { set: name } });
  assert.deepEqual(new Set(ids), new Set([...listed, ...added].filter((id) => !removed.includes(id))));
}

async function erase(turn: Turn) {
  const [id] = privateDevices(turn);
  await turn.send("POST", `${SPACE}/activity`, { ids: [id], time: oneOf(turn, turn.model.days) });
  const { offset } = await turn.send("GET", `${SPACE}/ids/${id}`);
  if (turn.random() < 0.5) await backUp(turn);
  await turn.send("DELETE", `${SPACE}/ids/${id}`, undefined, { orStatus: 404 });
  turn.model.retiredOffsets.add(offset);
  turn.model.erased.add(id);
}

async function optOut(turn: Turn) {
  const ids = someDevices(turn, 3);
  for (const id of ids) turn.model.optOutsTried.add(id);
  await turn.send("POST", `${SPACE}/opt-outs/add`, { ids });
  for (const id of ids) turn.model.optedOut.add(id);
}

async function reserveAndSend(turn: Turn) {
  const { send, model } = turn;
  const path = `${SPACE}/reservations/r${turn.serial}`;
  const terms = { campaign: "sale", limit: 1 + below(turn, 12) };
  const { count } = await send("PUT", path, terms);
  assert.ok(count <= terms.limit);
  if (turn.random() < 0.2) assert.equal((await send("PUT", path, terms)).count, count);
  const unclaimed = new Set((await send("GET", `${path}/recipients`)).ids);
  let wasRepeated = false;
  const onFailure = () => {
    wasRepeated = true;
  };
  for (let part = 0, remaining = count; remaining > 0; part++) {
    const optedOut = new Set(model.optedOut);
    const batch = await send("POST", `${path}/claim`, { limit: 8 }, { key: `${part}`, onFailure });
    for (const id of batch.ids) unclaimed.delete(id);
    const failed = batch.ids.filter(() => turn.random() < 0.2);
    const sent = batch.ids.filter((id) => !failed.includes(id));
    for (const id of batch.ids) assert.ok(!optedOut.has(id), `${id} had opted out`);
    for (const id of batch.ids) assert.ok(!model.messaged.has(id), `${id} was handed out twice`);
    for (const id of sent) model.messaged.add(id);
    await send("POST", `${path}/settle`, { sent, failed });
    remaining = batch.remaining;
  }
  for (const id of unclaimed) assert.ok(model.optOutsTried.has(id), `${id} was never handed out`);
  // A repeated claim leaves out whoever opted out since its first try. That try may have sent to them, so they stay charged.
  const { outcomes } = await send("GET", path);
  const unsettled = count - outcomes.sent - outcomes.failed;
  assert.ok(unsettled >= 0 && unsettled <= (wasRepeated ? unclaimed.size : 0), `${unsettled} of ${path} are unsettled`);
  model.possiblyMessaged += unsettled;
}

/** A campaign of its own is paused and edited after it has reserved, and then resumed or deleted. */
async function pauseCampaign(turn: Turn) {
  const { send, model } = turn;
  const [name, ids] = [`paused${turn.serial}`, privateDevices(turn)];
  const [campaign, reservation] = [`${SPACE}/campaigns/${name}`, `${SPACE}/reservations/${name}`];
  const terms = { audience: { set: name }, dailyBudget: 100, pricing: { per: "send", amount: 1 }, messages: ["hello"] };
  const handsOutNobody = async (reason: string) => {
    assert.equal((await send("POST", `${reservation}/claim`, {}, { orStatus: 409 })).reason, reason);
    assert.equal((await send("GET", `${reservation}/recipients`, undefined, { orStatus: 409 })).reason, reason);
  };
  await send("POST", `${SPACE}/sets/${name}/add`, { ids });
  model.assigned(ids);
  await send("PUT", campaign, terms);
  assert.equal((await send("PUT", reservation, { campaign: name, limit: 10 })).count, ids.length);
  for (const id of ids) model.reservedByOthers.add(id);
  await send("PATCH", campaign, { paused: true });
  await send("PUT", campaign, { ...terms, dailyBudget: 200 });
  await handsOutNobody("paused");
  if (turn.random() < 0.5) {
    await send("DELETE", campaign);
    await handsOutNobody("deleted");
  } else {
    await send("PATCH", campaign, { paused: false });
    assert.deepEqual(new Set((await send("POST", `${reservation}/claim`, {}, { key: "all" })).ids), new Set(ids));
  }
  turn.count("pauses checked");
}

/** Whatever the last backup holds, a copy made from it hands out nobody who was out of reach before the restore began. */
async function restoreCopy(turn: Turn) {
  const { send, model } = turn;
  const copy = `/v1/spaces/copy${turn.serial}`;
  const barred = new Set([...model.optedOut, ...model.erased, ...model.messaged, ...model.reservedByOthers]);
  // A try whose reply was lost has taken the name.
  await send("POST", `${copy}/restore`, { from: "app" }, { orStatus: 409 });
  await send("PUT", `${copy}/reservations/all`, { audience: { all: true }, limit: 100_000 });
  const { ids } = await send("GET", `${copy}/reservations/all/recipients`);
  assert.ok(ids.length > 0, "The restored space hands out nobody at all");
  for (const id of ids) assert.ok(!barred.has(id), `${id} was handed out by a restored space`);
  await send("DELETE", copy, undefined, { orStatus: 404 });
  turn.count("restores among faults");
}

/** The alarm takes up a split that faults cut off. */
async function splitPartition(turn: Turn) {
  const splitting = async () => {
    const slot = slotOf(oneOf(turn, [...DOMAINS, ...OLD_DOMAINS]));
    await split(
      turn.service,
      (await partitionsOf(turn.service)).findLast((start) => start <= slot),
    );
  };
  await splitting().then(
    () => turn.count("splits"),
    () => turn.count("splits cut off"),
  );
}

const sendPush = (turn: Turn) => turn.model.push.act(turn);
const snapshot = ({ send }: Turn) => send("POST", "/v1/snapshots");
const backUp = ({ send }: Turn) => send("POST", `${SPACE}/backups`);

/** An action that is listed twice comes twice as often. */
export const ACTIONS: ((turn: Turn) => Promise<unknown>)[] = [
  ...[sendLogs, sendLogs, sendLogs, sendLogsAgain, readLogs, snapshot, splitPartition],
  ...[resolve, resolve, importIds, erase, backUp, restoreCopy],
  ...[markActive, markActive, addReaders, addReaders, editOwnSet, editDuringUpload],
  ...[reserveAndSend, reserveAndSend, reserveAndSend, optOut, pauseCampaign, sendPush],
];
