import { formatCount, plural } from "../client/format.ts";
import type { EventImportOptions } from "../client/import-events.ts";
import { type ConnectionOptions, connect } from "./connection.ts";
import { checkHasInput, Input } from "./files/input.ts";
import { uploadTable } from "./files/table-upload.ts";
import { listErrors, report, say } from "./output.ts";

type Options = ConnectionOptions & EventImportOptions & { space: string };

export async function importEvents(paths: string[], options: Options): Promise<void> {
  const { space, dryRun, dateOrder, column, ignore, timeColumn, eventColumn, event, properties } = options;
  const query = { dryRun, dateOrder, column, ignore, timeColumn, eventColumn, event, properties };
  const devices = connect(options).space(space);
  const files = checkHasInput(paths, "a CSV or NDJSON file");
  await Promise.all(files.map(Input.check));
  for (const file of files) {
    const total = await uploadTable(file, (table, onProgress) => devices.importEvents(table, { ...query, onProgress }));
    report(options, { file, ...total }, ({ imported, created, rejected, errors, from, to, ...names }) => {
      const done = `${dryRun ? "Would import" : "Imported"} ${plural(imported, "row")}`;
      const counts = `${dryRun ? "" : `${plural(created, "new device")}, `}${formatCount(rejected)} refused`;
      say(`${done}${files.length > 1 ? ` of ${file}` : ""} into ${space}, from ${from} to ${to}: ${counts}.`);
      listErrors(errors, rejected);
      say(`Events: ${names.events.join(", ") || "none"}.`, `Properties: ${names.properties.join(", ") || "none"}.`);
      if (names.ignoredColumns) say(`Columns passed over: ${names.ignoredColumns.join(", ")}.`);
    });
    if (total.rejected > 0) process.exitCode = 1;
  }
}
