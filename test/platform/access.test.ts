import { expect, test } from "vitest";
import { MAX_TOKENS } from "../../src/platform/limits/platform.ts";
import { serviceForFile, serviceForTest } from "../harness/hooks.ts";

const service = serviceForFile();

test("a token works until it is revoked, across a restart, and is stored only as a hash", async () => {
  const { id, token } = await service.ok("POST", "/v1/tokens", {
    name: "shop",
    scopes: ["read"],
    domains: ["*.Shop.example"],
  });
  const { deploymentId } = await service.ok("GET", "/v1/access");
  await service.restart();
  expect(await service.ok("GET", "/v1/access", undefined, { token })).toEqual({
    admin: false,
    scopes: ["read"],
    domains: ["*.shop.example"],
    spaces: [],
    deploymentId,
  });
  const stored = JSON.stringify(await service.sql("REGISTRY", "registry", "SELECT * FROM entries"));
  expect(stored).toContain(id);
  expect(stored).not.toContain(token);
  expect((await service.request("GET", "/v1/tokens", undefined, { token })).status).toBe(403);
  await service.ok("DELETE", `/v1/tokens/${id}`);
  expect((await service.request("GET", "/v1/access", undefined, { token })).status).toBe(401);
});

test("unknown fields and parameters are refused by name", async () => {
  const field = await service.request("POST", "/v1/tokens", { name: "x", scopes: ["read"], domain: ["a"] });
  expect(field).toMatchObject({ status: 400, body: { detail: expect.stringContaining('"domain"') } });
  expect(field.headers.get("content-type")).toBe("application/problem+json");
  expect((await service.request("GET", "/v1/tokens?lmit=1")).body.detail).toContain('"lmit"');
});

test("a call that fails for a moment is tried again, and one that keeps failing is 503 with Retry-After", async () => {
  await service.setFaults([{ call: "REGISTRY", when: "after", times: 2 }]);
  expect((await service.request("GET", "/v1/tokens")).status).toBe(200);
  await service.setFaults([{ call: "REGISTRY", when: "before" }]);
  const { status, headers, body } = await service.request("GET", "/v1/tokens");
  await service.setFaults([]);
  expect([status, headers.get("retry-after")]).toEqual([503, "1"]);
  await expect.poll(() => service.output.join()).toContain(body.requestId);
});

test("a refused upload still gets its answer", async () => {
  const { status } = await service.request("POST", "/v1/tokens", new Uint8Array(20e6), { token: "wrong" });
  expect(status).toBe(401);
});

test("the OpenAPI document describes the routes", async () => {
  const { paths } = await service.ok("GET", "/openapi.json", undefined, { token: null });
  expect(paths["/v1/tokens"].post.requestBody.content["application/json"].schema.required).toEqual(["name", "scopes"]);
});

test("with no admin secret, only /healthz answers", async () => {
  const closed = await serviceForTest({ token: "" });
  expect((await closed.request("GET", "/healthz")).status).toBe(200);
  for (const path of ["/metrics", "/openapi.json", "/v1/tokens"]) {
    const { status, body } = await closed.request("GET", path);
    expect([status, body.detail]).toEqual([503, expect.stringContaining("EDGETALLY_TOKEN")]);
  }
});

test("a token works until the moment that it expires, says so afterwards, and then gives way to a new one", async () => {
  const service = await serviceForTest();
  await service.setClock("2027-03-01T00:00:00Z", { frozen: true });
  const make = (fields = {}) => service.request("POST", "/v1/tokens", { name: "t", scopes: ["read"], ...fields });
  for (const expiresAt of ["2027-03-01T00:00:00Z", "2027-04-01", "90d", 1900000000]) {
    expect((await make({ expiresAt })).body).toMatchObject({ status: 400, detail: expect.stringMatching(/expiresAt/) });
  }
  const expiresAt = "2027-03-01T02:00:05+02:00";
  const { id, token } = (await make({ expiresAt, domains: ["*"] })).body;
  const access = async () => (await service.request("GET", "/v1/access", undefined, { token })).body;
  await service.setClock("2027-03-01T00:00:04.999Z", { frozen: true });
  expect(await access()).toMatchObject({ expiresAt });
  expect(await service.ok("GET", "/metrics")).toContain(`{id="${id}"} ${Date.parse(expiresAt) / 1000}\n`);
  expect(await service.ok("GET", "/metrics", undefined, { token })).not.toContain(id);
  await service.setClock("2027-03-01T00:00:05Z", { frozen: true });
  expect(await access()).toMatchObject({ status: 401, detail: expect.stringContaining(`expired at ${expiresAt}`) });
  expect((await service.ok("GET", "/v1/tokens")).tokens).toMatchObject([{ id, expired: true }]);

  const others = Array.from({ length: MAX_TOKENS - 1 }, (_, index) => [`hash${index}`, "{}"]);
  await service.callObject("REGISTRY", "registry", "write", "tokens", others, MAX_TOKENS, true);
  expect([(await make()).status, (await make()).status]).toEqual([200, 409]);
});
