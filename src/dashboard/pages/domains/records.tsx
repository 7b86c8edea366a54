import { useState } from "preact/hooks";
import { formatBytes, formatSeconds } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { Card, Numbers, Table, When } from "../../components/blocks.tsx";
import { Actions, Button } from "../../forms/action.tsx";
import { useLoad } from "../../session.ts";
import { formatSecond, formatShortDay } from "../../time.ts";
import { KeyLink } from "./keys.tsx";
import type { Scope } from "./scope.ts";

const PAGE_ROWS = 15;

type Page = Reply<"GET /v1/domains/{domain}/records">;

function Rows({ scope, records }: { scope: Scope; records: Page["records"] }) {
  const { zone, whole } = scope;
  const hasHosts = whole.dimensions.includes("host");
  const cell = (dimension: string, value: string | number | undefined, look: string) => (
    <td class={look}>{value !== undefined && <KeyLink {...{ scope, dimension }} value={String(value)} />}</td>
  );
  const hosts = hasHosts ? ["Host"] : [];
  return (
    <Table columns={["Time", ...hosts, "Status", "Method", "Path", "Client", "User agent", ">Bytes", ">Duration"]}>
      {records.map(({ time = "", host, status, method, path, ip, userAgent, bytes, duration }, index) => (
        <tr key={index}>
          <th scope="row">{`${formatShortDay(time, zone)}, ${formatSecond(time, zone)}`}</th>
          {hasHosts && cell("host", host, "short address")}
          {cell("status", status, "short")}
          {cell("method", method, "short")}
          {cell("path", path, "keyed")}
          {cell("ip", ip, "short address")}
          {cell("user_agent", userAgent, "keyed")}
          <Numbers cells={[bytes ? formatBytes(bytes) : "", duration === undefined ? "" : formatSeconds(duration)]} />
        </tr>
      ))}
    </Table>
  );
}

export function Records({ scope }: { scope: Scope }) {
  const question = JSON.stringify(scope.key);
  const [paging, setPaging] = useState({ question, cursors: [] as string[] });
  const cursors = paging.question === question ? paging.cursors : [];
  const cursor = cursors.at(-1);
  const loaded = useLoad(
    (client) => {
      const query = { ...scope.input.query, limit: PAGE_ROWS, cursor };
      return client.call("GET /v1/domains/{domain}/records", { ...scope.input, query });
    },
    [question, cursor],
  );
  const turnTo = (pages: string[]) => loaded.isLoading || setPaging({ question, cursors: pages });
  return (
    <Card title="Records" note="The kept requests that match, newest first">
      <When loaded={loaded}>
        {({ records, cursor: older }) => (
          <>
            {records.length > 0 ? (
              <Rows scope={scope} records={records} />
            ) : (
              <p>No kept record matches. Whole records are kept for a day, unless the settings say otherwise.</p>
            )}
            {(cursor || older) && (
              <Actions>
                {cursor && <Button label="Newer" kind="small" onClick={() => turnTo(cursors.slice(0, -1))} />}
                {older && <Button label="Older" kind="small" onClick={() => turnTo([...cursors, older])} />}
              </Actions>
            )}
          </>
        )}
      </When>
    </Card>
  );
}
