import { sourceItems } from "./logs/ingest/backup-items.ts";
import { ingest } from "./logs/ingest/feature.ts";
import { geoItems } from "./logs/ingest/geo/backup-items.ts";
import { domainItems } from "./logs/metrics/backup-items.ts";
import { metrics } from "./logs/metrics/feature.ts";
import { settingsItems } from "./logs/metrics/settings.ts";
import { auth } from "./platform/auth/feature.ts";
import { backupFiles } from "./platform/backup-file/feature.ts";
import { createWorker } from "./platform/http/worker.ts";
import { audiences } from "./spaces/audiences/feature.ts";
import { campaigns } from "./spaces/campaigns/feature.ts";
import { devices } from "./spaces/devices/feature.ts";
import { spaceItems } from "./spaces/lifecycle/backup-file/items.ts";
import { lifecycle } from "./spaces/lifecycle/feature.ts";
import { push } from "./spaces/push/feature.ts";

export { Domain, Relay } from "./logs/metrics/legacy/objects.ts";
export { Partition } from "./logs/metrics/partition/partition.ts";
export { Source } from "./logs/source/source.ts";
export { Registry } from "./platform/registry/registry.ts";
export { Dispatcher } from "./spaces/dispatcher/dispatcher.ts";
export { Range } from "./spaces/range/range.ts";
export { Sender } from "./spaces/sender/sender.ts";
export { Shard } from "./spaces/shard/shard.ts";
export { Space } from "./spaces/space/space.ts";

const backupFile = backupFiles([spaceItems, settingsItems, geoItems, domainItems, sourceItems]);

// The first route that matches is used, so lifecycle's /ids/export must come before devices' /ids/{id}.
export default createWorker([auth, ingest, metrics, lifecycle, devices, audiences, campaigns, push, backupFile]);
