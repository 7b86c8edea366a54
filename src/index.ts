import { audiences } from "./audiences/capability.ts";
import { campaigns } from "./campaigns/capability.ts";
import { devices } from "./devices/capability.ts";
import { ingest } from "./ingest/capability.ts";
import { sources } from "./ingest/source-capability.ts";
import { metrics } from "./metrics/capability.ts";
import { page } from "./platform/page.ts";
import { createWorker } from "./platform/worker.ts";

export { Space } from "./audiences/space.ts";
export { Dispatcher } from "./campaigns/dispatcher.ts";
export { Range } from "./campaigns/range.ts";
export { Shard } from "./devices/shard.ts";
export { Source } from "./ingest/source.ts";
export { Domain } from "./metrics/domain.ts";
export { Relay } from "./metrics/relay/relay.ts";
export { Registry } from "./platform/registry-object.ts";

export default createWorker([ingest, sources, metrics, devices, audiences, campaigns, page]);
