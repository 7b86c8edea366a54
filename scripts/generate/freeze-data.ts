// npx tsx scripts/generate/freeze-data.ts NAME
// Freezes a data directory written by this version, with the replies that it gave, for every later version to open.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { backup } from "../../src/cli/backup-file/backup.ts";
import { BACKUP_FILE, FROZEN_FOLDER, filesOf, pack } from "../../test/guarantees/frozen-data/archive.ts";
import { answers, FROZEN_AT, fill, READS, REPEATS, RESTORED_READS } from "../../test/guarantees/frozen-data/content.ts";
import { ADMIN_TOKEN, Service } from "../../test/harness/service.ts";

const [name] = process.argv.slice(2);
if (!name) throw new Error("Name the archive after the release, as in: npx tsx scripts/generate/freeze-data.ts 0.1.0");

const service = await Service.start();
try {
  await service.setClock(FROZEN_AT, { frozen: true });
  const filled = await fill(service);
  // The files are taken before the reads, which would fold the journals.
  await service.kill();
  const files = filesOf(service.dataDirectory);
  await service.resume();
  const answered = await answers(service, READS);
  const path = join(service.dataDirectory, BACKUP_FILE);
  await backup(path, { url: service.url, token: ADMIN_TOKEN, data: service.dataDirectory });
  files.push([BACKUP_FILE, readFileSync(path)]);
  // A backup folds the journals, which may change which keys a sketch keeps.
  const backedUp = await answers(service, RESTORED_READS);
  const archive = pack(files, { time: FROZEN_AT, ...filled, answered, backedUp, repeats: REPEATS });
  // An archive stands for data that users hold, so one that exists is never replaced.
  writeFileSync(new URL(`${name}.br`, FROZEN_FOLDER), archive, { flag: "wx" });
  console.log(`Froze ${files.length} files in ${archive.length} bytes.`);
} finally {
  await service.stop();
}
