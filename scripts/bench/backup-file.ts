import { decodePage } from "../../src/platform/backup-file/page.ts";
import { type Api, once, type Plan } from "./steps.ts";

/** The requests of `edgetally backup` and then of `edgetally restore`, whose request has these `options`. */
export function backupFilePlan({ json }: Api, unit: string, query: string, options: object): Plan {
  let contents: { id: string; release: string; items: object[] };
  let restore: string;
  const pages: Buffer[][] = [];
  function* download() {
    for (const item of contents.items) {
      const own = [];
      pages.push(own);
      let cursor: unknown;
      do {
        own.push(yield { file: contents.id, item, page: own.length, cursor });
        cursor = decodePage<{ next?: unknown }>(own.at(-1)).head.next;
      } while (cursor !== undefined);
    }
  }
  function* begin() {
    const { id: file, release, items } = contents;
    restore = JSON.parse(yield { file, release, items, ...options }).id;
  }
  function* finish() {
    for (const item of contents.items) while (!JSON.parse(yield item).outcome);
  }
  return {
    values: { restore: () => restore },
    steps: [
      [`GET /v1/backup${query}`, unit],
      once([
        "POST /v1/backup/pages",
        unit,
        async () => {
          contents = await json(`GET /v1/backup${query}`);
          return download();
        },
        "every page",
      ]),
      once(["POST /v1/restores", unit, begin]),
      once(["POST /v1/restores/{restore}/pages", unit, () => pages.flat().values(), "every page"]),
      once(["POST /v1/restores/{restore}/finish", unit, finish, "until all is restored"]),
      once(["DELETE /v1/restores/{restore}", unit]),
    ],
  };
}
