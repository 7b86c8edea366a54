import { afterAll, beforeAll } from "vitest";
import { r2Archive, startHttpReceiver } from "../../scripts/harness/sinks/local.ts";
import { useLogService } from "../log-service.ts";
import { sinkContract } from "./contract.ts";

const logs = useLogService();
const servers = { r2: r2Archive(), http: undefined };
beforeAll(async () => {
  servers.http = await startHttpReceiver();
});
afterAll(() => servers.http.stop());

sinkContract(Object.keys(servers), () => ({ service: logs.service, servers }));
