import { describe, expect, test } from "vitest";
import { fieldsOf, read, readOne } from "../read.ts";

const LINE = '192.0.2.7 - - [02/Jan/2027:10:00:00 +0000] "GET /a HTTP/1.1" 200 785 "-" "Demo/1.0"';
const asking = (url: string) => LINE.replace("/a", url);
const hostsOf = (lines, domain?: string, settings = {}) =>
  read(settings, lines, { domain }).records.map(({ host }) => host);

describe("whole URLs", () => {
  test.each([
    ["http://shop.example/cart?x=1", "shop.example", "/cart"],
    ["http://blog.example:6081", "blog.example", "/"],
    ["HTTPS://user:secret@Shop.Example?x=1", "shop.example", "/"],
    ["/go/http://other.example/", undefined, "/go/http://other.example/"],
  ])("%s is %s and %s", (url, host, path) => {
    const mapped = readOne({ status: 200, to: url }, { fields: { path: "to", ...(host && { host: "to" }) } });
    for (const record of [readOne(asking(url)), readOne({ status: 200, path: url }), mapped])
      expect(fieldsOf(record, "host", "path")).toEqual([host, path]);
  });

  test("a host that the line or the source names comes first", () => {
    const line = asking("http://other.example/x");
    expect(fieldsOf(readOne(`shop.example ${line}`), "host", "path")).toEqual(["shop.example", "/x"]);
    expect(fieldsOf(readOne(line, { fields: { host: [] } }), "host", "path")).toEqual([undefined, "/x"]);
  });
});

describe("a visitor who asks for a whole URL does not choose the domain", () => {
  const URL = "http://other.example/x";

  test.each([
    ["combined", {}, asking],
    ["JSON", {}, (path) => ({ status: 200, path })],
    ["a logFormat", { logFormat: '$status "$request"' }, (target) => `200 "GET ${target} HTTP/1.1"`],
  ])("among other lines of %s", (_, settings, write) => {
    const lines = [URL, "/a", URL].map(write);
    expect(hostsOf(lines, "shop.example", settings)).toEqual(Array(3).fill("shop.example"));
    expect(hostsOf(lines, undefined, settings)).toEqual(Array(3).fill(undefined));
    expect(read(settings, lines).records.map(({ path }) => path)).toEqual(["/x", "/a", "/x"]);
  });

  test("in the lines of a server with no name", () => {
    expect(hostsOf([`shop.example ${LINE}`, `_ ${asking(URL)}`])).toEqual(["shop.example", undefined]);
  });

  test.each([{ format: "combined" }, { logFormat: '$remote_addr - - [$time_local] "$request" $status' }])(
    "in a batch of nothing else, under %j",
    (settings) => {
      expect(hostsOf([URL, URL].map(asking), "shop.example", settings)).toEqual(["shop.example", "shop.example"]);
      expect(hostsOf([URL, URL].map(asking), undefined, settings)).toEqual(["other.example", "other.example"]);
    },
  );

  test("alone in a batch that names its domain", () => {
    expect(hostsOf([asking(URL)], "shop.example")).toEqual(["shop.example"]);
  });
});

test("Varnish's lines keep their hosts, whatever else its visitors send", () => {
  const lines = [
    asking("http://shop.example/"),
    LINE.replace("GET /a HTTP/1.1", "- - -"),
    asking("http://blog.example"),
  ];
  expect(hostsOf(lines)).toEqual(["shop.example", undefined, "blog.example"]);
  expect(hostsOf(lines, "site.example")).toEqual(["shop.example", "site.example", "blog.example"]);
});
