import { serviceForFile } from "./hooks.ts";
import { parseScrape } from "./scrape.ts";

export const ndjson = (records: object[]) =>
  records.map((record) => `${JSON.stringify({ status: 200, ...record })}\n`).join("");

/** One service for a file's tests, with short ways to send logs and read them back. */
export function useLogService() {
  const logs = {
    service: serviceForFile(),
    send: (body: unknown, query = "", options = {}) =>
      logs.service.ok("POST", `/v1/logs?${query}`, Array.isArray(body) ? ndjson(body) : body, options),
    get: (domain: string, what = "summary") => logs.service.ok("GET", `/v1/domains/${domain}/${what}`),
    scrape: async (options = {}) => parseScrape(await logs.service.ok("GET", "/metrics", undefined, options)),
    token: async (grant: object) => ({
      token: (await logs.service.ok("POST", "/v1/tokens", { name: "test", ...grant })).token,
    }),
  };
  return logs;
}
