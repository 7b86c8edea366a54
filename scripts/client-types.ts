// Writes src/client/api.ts from the service's own OpenAPI document: npm run generate
import { writeFileSync } from "node:fs";
import { clientTypes } from "./front/openapi-types.ts";
import { Service } from "./harness/service.ts";

const service = await Service.start({ harness: false });
try {
  const types = clientTypes(await service.ok("GET", "/openapi.json"));
  writeFileSync(new URL("../src/client/api.ts", import.meta.url), types);
} finally {
  await service.stop();
}
