// What a dry run made of some lines.
import { formatCount, plural, printable } from "../../../client/format.ts";
import type { LogTotal } from "../../../client/index.ts";
import { Notice, Table } from "../../components/blocks.tsx";
import { RefusedLines } from "../../components/refused-lines.tsx";

const SHOWN_RECORDS = 3;

/** A field to a row, because a record has far more fields than a dialog has room for columns. */
function Records({ records }: { records: NonNullable<LogTotal["records"]> }) {
  const flat = records.map(
    ({ extra = {}, ...fields }) =>
      new Map([
        ...Object.entries(fields),
        ...Object.entries(extra).map(([name, value]) => [`extra.${name}`, value] as const),
      ]),
  );
  const names = [...new Set(flat.flatMap((record) => [...record.keys()]))];
  return (
    <div class="reading">
      <Table columns={["Field", ...flat.map((_, index) => `Record ${index + 1}`)]} isMatrix>
        {names.map((name) => (
          <tr key={name}>
            <th scope="row">{printable(name)}</th>
            {flat.map((record, index) => (
              <td key={index}>{printable(String(record.get(name) ?? "–"))}</td>
            ))}
          </tr>
        ))}
      </Table>
    </div>
  );
}

export function Reading({ total, textOf }: { total: LogTotal; textOf?(line: number): string | undefined }) {
  const { accepted, rejected, dropped, withoutHost, format, records = [] } = total;
  return (
    <>
      <Notice tone={rejected === 0 && accepted > 0 ? "good" : "warn"}>
        {accepted > 0 ? `Would count ${plural(accepted, "request")} as ${format}.` : "Nothing would be counted."}
        {dropped > 0 && ` The rules would leave out ${plural(dropped, "line")}.`}
        {withoutHost && ` ${formatCount(withoutHost)} would count under _other, unless the sender names a domain.`}
      </Notice>
      <RefusedLines total={total} textOf={textOf} />
      {records.length > 0 && <Records records={records.slice(0, SHOWN_RECORDS)} />}
    </>
  );
}
