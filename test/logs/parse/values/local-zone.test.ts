import { expect, test } from "vitest";
import { read } from "../read.ts";

const timesOf = (timeZone: string | undefined, lines: unknown[]) =>
  read({ timeZone }, lines).records.map(({ time }) => time && new Date(time).toISOString().slice(0, 16));
const haproxy = (time: string) =>
  `192.0.2.7:50000 [${time}] web app/web1 0/0/1/2/3 200 512 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1"`;

test.each([
  ["Europe/Berlin", "2027-01-02 11:00:00", "2027-01-02T10:00"],
  ["Europe/Berlin", "02/Jul/2027:12:00:00", "2027-07-02T10:00"],
  ["Europe/Berlin", "2027-03-28T01:59:59.5", "2027-03-28T00:59"],
  ["Europe/Berlin", "2027-03-28T03:00:00", "2027-03-28T01:00"],
  ["Europe/Berlin", "2027-10-31T01:59:00", "2027-10-30T23:59"],
  ["Europe/Berlin", "2027-10-31T02:30:00", "2027-10-31T01:30"],
  ["Asia/Kathmandu", "2027-01-02T15:45:00", "2027-01-02T10:00"],
  ["America/New_York", "2027-01-02T05:00:00", "2027-01-02T10:00"],
  ["America/New_York", "1970-01-01T00:00:00", undefined],
  ["Asia/Tokyo", "2027-01-02T10:00:00Z", "2027-01-02T10:00"],
  ["Asia/Tokyo", "02/Jan/2027:11:00:00 +0100", "2027-01-02T10:00"],
  ["Asia/Tokyo", Date.UTC(2027, 0, 2, 10), "2027-01-02T10:00"],
])("in %s, %s is %s", (zone, time, utc) => {
  expect(timesOf(zone, [{ status: 200, time }])).toEqual([utc]);
});

test("one source's zone does not reach another's lines", () => {
  const lines = [{ status: 200, time: "02/Jan/2027:10:00:00" }];
  const hours = [undefined, "Asia/Tokyo", undefined].map((zone) => timesOf(zone, lines)[0].slice(11));
  expect(hours).toEqual(["10:00", "01:00", "10:00"]);
});

test("HAProxy's time is moved once, with or without a prefix that has a zone", () => {
  const line = haproxy("02/Jan/2027:11:00:00.123");
  const lines = [line, `2027-01-02T11:00:00+01:00 lb haproxy[7]: ${line}`, `Jan  2 11:00:00 lb haproxy[7]: ${line}`];
  expect(timesOf("Europe/Berlin", lines)).toEqual(Array(3).fill("2027-01-02T10:00"));
});

test("W3C times are UTC unless their columns say that they are local", () => {
  const lines = (suffix: string) => [`#Fields: date${suffix} time${suffix} sc-status`, "2027-01-02 10:00:00 200"];
  expect(timesOf("Europe/Berlin", lines(""))).toEqual(["2027-01-02T10:00"]);
  expect(timesOf("Europe/Berlin", lines("-local"))).toEqual(["2027-01-02T09:00"]);
});
