// Rolls one domain, or all of them, back to a snapshot.
import { useId, useState } from "preact/hooks";
import { plural } from "../../../client/format.ts";
import { MINUTE_MS } from "../../../platform/units.ts";
import { Notice, Table, When } from "../../components/blocks.tsx";
import { Actions } from "../../forms/action.tsx";
import { ConfirmButton, Dialog } from "../../forms/dialog.tsx";
import { SelectField, TextField } from "../../forms/fields.tsx";
import { useSettled } from "../../forms/typed.ts";
import { useLoad, useSession } from "../../session.ts";
import { formatAgo, formatMoment } from "../../time.ts";

const SUGGESTED_DOMAINS = 10;

const moment = (time: string | number) => `${formatMoment(time)} UTC`;

function DomainSnapshots({ domain }: { domain: string }) {
  const { client } = useSession();
  const params = { domain };
  const loaded = useLoad((client) => client.call("GET /v1/domains/{domain}/snapshots", { params }), [], false);
  const [restored, setRestored] = useState<string>();
  const restore = async (id: string) =>
    setRestored((await client.call("POST /v1/domains/{domain}/restore", { params, body: { id } })).time);
  return (
    <When loaded={loaded}>
      {({ snapshots }) =>
        snapshots.length === 0 ? (
          <p>{domain} has no snapshot yet.</p>
        ) : (
          <>
            {restored && <Notice tone="good">{`${domain} is back to its snapshot of ${moment(restored)}.`}</Notice>}
            <Table columns={["Snapshot", "Taken", ""]}>
              {snapshots.map(({ id, time }) => (
                <tr key={id}>
                  <th scope="row">{moment(time)}</th>
                  <td>{formatAgo(time)}</td>
                  <td>
                    <Actions>
                      <ConfirmButton
                        label="Restore"
                        subject={`the snapshot of ${moment(time)}`}
                        title={`Roll ${domain} back?`}
                        action={() => restore(id)}
                      >
                        <p>
                          All that it has counted since {moment(time)} is lost, unless you send those logs again. Other
                          domains stay as they are.
                        </p>
                      </ConfirmButton>
                    </Actions>
                  </td>
                </tr>
              ))}
            </Table>
          </>
        )
      }
    </When>
  );
}

export function RestoreDomain({ onClose }: { onClose(): void }) {
  const [typed, setTyped] = useState("");
  const q = useSettled(typed.trim().toLowerCase());
  const found = useLoad(
    async (client) =>
      (await client.call("GET /v1/domains", { query: { q: q || undefined, limit: SUGGESTED_DOMAINS } })).domains.map(
        ({ name }) => name,
      ),
    [q],
    false,
  );
  const list = useId();
  // While a name is part of others, it is too soon to say that there is no such domain.
  const isWhole = q !== "" && !found.isLoading && (found.data?.includes(q) || !found.data?.length);
  return (
    <Dialog title="Restore a domain" onClose={onClose}>
      <TextField label="Domain" placeholder="example.com" list={list} value={typed} onChange={setTyped} />
      <datalist id={list}>
        {found.data?.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {isWhole && <DomainSnapshots key={q} domain={q} />}
    </Dialog>
  );
}

export function RestoreAll({ times, onClose }: { times: string[]; onClose(): void }) {
  const { client } = useSession();
  // One run snapshots each partition at a slightly different time, so a choice is a whole minute.
  const minutes = Object.fromEntries(times.map((time) => [`${time.slice(0, 16)}Z`, moment(time)]));
  const [minute, setMinute] = useState(Object.keys(minutes)[0]);
  const [outcome, setOutcome] = useState<string>();
  async function restore() {
    const before = new Date(Date.parse(minute) + MINUTE_MS).toISOString();
    const { domains } = await client.call("POST /v1/snapshots/restore", { body: { before, overwrite: true } });
    setOutcome(`Restored ${plural(domains, "domain")} as of ${moment(minute)}.`);
  }
  return (
    <Dialog title="Restore all domains" onClose={onClose}>
      <SelectField label="Go back to" options={minutes} value={minute} onChange={setMinute} />
      {outcome && <Notice tone="good">{outcome}</Notice>}
      <Actions>
        <ConfirmButton
          label="Restore all domains"
          kind="danger"
          title="Roll every domain back?"
          mustType="restore"
          action={restore}
        >
          <p>
            Every domain is replaced by its snapshot as of {moment(minute)}, and domains that came later are removed.
            All that was counted since is lost, unless you send those logs again.
          </p>
        </ConfirmButton>
      </Actions>
    </Dialog>
  );
}
