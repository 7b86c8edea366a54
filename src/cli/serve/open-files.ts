// How many objects workerd can keep open under this process's limit on open files.
import { MAX_OPEN_OBJECTS } from "../../platform/limits/platform.ts";
import { UsageError, warn } from "../output.ts";

/** A database, its write-ahead log and that log's index. */
const FILES_PER_OBJECT = 3;
/** For connections, the bucket's files and workerd's own. */
const OTHER_FILES = 400;
const LEAST_FILES = 1024;
const ADVISED_FILES = 8192;

/** Node raises its soft limit to the hard one as it starts, and workerd inherits that. Windows has no limit. */
function fileLimit(): number {
  // Otherwise the report looks up the name of each socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files: { soft: number | "unlimited" } } };
  return Number(userLimits?.open_files.soft) || Number.POSITIVE_INFINITY;
}

const objectsWithin = (files: number) =>
  Math.min(MAX_OPEN_OBJECTS, Math.floor((files - OTHER_FILES) / FILES_PER_OBJECT));

export const openObjectLimit = () => objectsWithin(Math.max(LEAST_FILES, fileLimit()));

export function checkFileLimit(): void {
  const files = fileLimit();
  const fix = `Raise it with \`ulimit -n ${ADVISED_FILES}\`, or with LimitNOFILE in a systemd unit.`;
  if (files < LEAST_FILES) {
    throw new UsageError(`The limit on open files is ${files}, and serve needs at least ${LEAST_FILES}. ${fix}`);
  }
  if (objectsWithin(files) < MAX_OPEN_OBJECTS) {
    warn(
      `The limit on open files is ${files}. That is room for some 300 connections, and the service slows down if more ` +
        `than ${objectsWithin(files)} of its databases are in use at once. ${fix}`,
    );
  }
}
