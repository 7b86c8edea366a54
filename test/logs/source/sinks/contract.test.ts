import { afterAll, beforeAll } from "vitest";
import { useLogService } from "../../../harness/log-service.ts";
import { r2Archive, startHttpReceiver } from "../../../harness/sinks/local.ts";
import { sinkContract } from "./contract.ts";

const logs = useLogService();
const servers = { r2: r2Archive(), http: undefined };
beforeAll(async () => {
  servers.http = await startHttpReceiver();
});
afterAll(() => servers.http.stop());

sinkContract(Object.keys(servers), () => ({ service: logs.service, servers }));
