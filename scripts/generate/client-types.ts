// Writes src/client/api.ts from the service's own OpenAPI document: npm run generate
import { writeFileSync } from "node:fs";
import { Service } from "../../test/harness/service.ts";
import { clientTypes } from "./client-types/from-openapi.ts";

const service = await Service.start({ harness: false });
try {
  const types = clientTypes(await service.ok("GET", "/openapi.json"));
  writeFileSync(new URL("../../src/client/api.ts", import.meta.url), types);
} finally {
  await service.stop();
}
