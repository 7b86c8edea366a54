import { formatBytes, formatCount, plural } from "../../../client/format.ts";
import { Card, Numbers, Table, When } from "../../components/blocks.tsx";
import { ActionButton, Actions } from "../../forms/action.tsx";
import { DialogButton } from "../../forms/dialog.tsx";
import { useLoad, useSession } from "../../session.ts";
import { formatAgo } from "../../time.ts";
import { Ago } from "./ago.tsx";
import { RestoreAll, RestoreDomain } from "./restore.tsx";

export function Snapshots() {
  const { client } = useSession();
  const loaded = useLoad(async (client) => (await client.call("GET /v1/snapshots")).partitions, []);
  const times = (loaded.data ?? [])
    .flatMap(({ snapshots }) => snapshots.map(({ time }) => time))
    .sort()
    .reverse();
  const actions = (
    <Actions>
      <ActionButton label="Snapshot now" action={() => client.call("POST /v1/snapshots")} />
      {times.length > 0 && (
        <>
          <DialogButton label="Restore a domain">{(close) => <RestoreDomain onClose={close} />}</DialogButton>
          <DialogButton label="Restore all">{(close) => <RestoreAll times={times} onClose={close} />}</DialogButton>
        </>
      )}
    </Actions>
  );
  return (
    <Card
      title="Snapshots"
      note="The domains' copies in R2. What has changed is copied every 15 minutes"
      aside={actions}
    >
      <When loaded={loaded}>
        {(partitions) =>
          times.length === 0 ? (
            <p>None has been taken yet.</p>
          ) : (
            <>
              <p>
                The newest was taken <b>{formatAgo(times[0])}</b>.
              </p>
              <details>
                <summary>{plural(partitions.length, "partition")} of domains</summary>
                <Table columns={["Partition", "Newest", ">Size", ">Kept"]}>
                  {partitions.map(({ partition, snapshots }) => (
                    <tr key={partition}>
                      <th scope="row">{partition}</th>
                      <Ago time={snapshots[0]?.time} />
                      <Numbers
                        cells={[snapshots[0] ? formatBytes(snapshots[0].bytes) : "–", formatCount(snapshots.length)]}
                      />
                    </tr>
                  ))}
                </Table>
              </details>
            </>
          )
        }
      </When>
    </Card>
  );
}
