// All that a space holds about one device.
import { useLayoutEffect, useState } from "preact/hooks";
import { formatCount, plural, printable } from "../../../client/format.ts";
import type { Reply } from "../../../client/index.ts";
import { Badge, Card, Stat, Table, When } from "../../components/blocks.tsx";
import type { Space } from "../../components/spaces.tsx";
import { Button } from "../../forms/action.tsx";
import { ConfirmButton } from "../../forms/dialog.tsx";
import { TextField } from "../../forms/fields.tsx";
import { go, replace } from "../../location.ts";
import { useLoad, useSession } from "../../session.ts";
import { addDays, formatDay, formatMoment } from "../../time.ts";

type Profile = Reply<"GET /v1/spaces/{space}/ids/{id}/profile">;

/** Days in order, as runs of neighbouring ones, the latest first. */
function listDays(days: string[]): string {
  const runs: string[][] = [];
  for (const day of days) {
    const run = runs.at(-1);
    if (run && addDays(run[1], 1) === day) run[1] = day;
    else runs.push([day, day]);
  }
  const name = ([from, to]: string[]) => (from === to ? formatDay(from) : `${formatDay(from)} to ${formatDay(to)}`);
  return runs.reverse().map(name).join(", ");
}

function Facts({ title, none, facts }: { title: string; none: string; facts: string[][] }) {
  return (
    <Card title={title}>
      {facts.length === 0 ? (
        <p class="note">{none}</p>
      ) : (
        <dl class="facts">
          {facts.map(([name, value], index) => (
            <div key={index}>
              <dt>{name}</dt>
              <dd>{printable(value)}</dd>
            </div>
          ))}
        </dl>
      )}
    </Card>
  );
}

const Sends = ({ sends, timeZone }: Pick<Profile, "sends"> & { timeZone: string }) => (
  <Card title="Recent sends" note="The reservations that picked it and are still kept">
    <Table columns={["Time", "Campaign", "Publisher", "Outcome"]}>
      {sends.toReversed().map(({ time, campaign, publisher, outcome }, index) => (
        <tr key={index}>
          <th scope="row">{formatMoment(time, timeZone)}</th>
          <td>{campaign ?? "–"}</td>
          <td>{publisher ?? "–"}</td>
          <td>{outcome ?? "not reported"}</td>
        </tr>
      ))}
    </Table>
  </Card>
);

function Device({ space: { name, timeZone }, profile }: { space: Space; profile: Profile }) {
  const { client } = useSession();
  const { id, firstSeen, lastSeen, active, restingUntil, subscription, sets, sends } = profile;
  async function erase() {
    await client.space(name).erase([id]);
    replace({ id: undefined });
  }
  const days: [string, string[]][] = [["Any activity", active], ...Object.entries(profile.events)];
  const traits = Object.entries(profile.properties);
  if (sets.length > 0) traits.push(["In the sets", sets.join(", ")]);
  const messaging = profile.campaigns.map((each) => [
    each.name,
    plural(each.sends, "send") + (each.clicked ? ", clicked" : ""),
  ]);
  if (subscription) {
    const { endpoint, publisher } = subscription;
    messaging.push(["Push subscription", new URL(endpoint).host + (publisher ? `, through ${publisher}` : "")]);
  }
  return (
    <>
      <div class="record-head">
        <h2>{printable(id)}</h2>
        {profile.optedOut && <Badge tone="warn">Opted out</Badge>}
        {profile.suppressed && <Badge tone="warn">Suppressed</Badge>}
        {restingUntil && <Badge tone="quiet">Rests until {formatMoment(restingUntil, timeZone)}</Badge>}
        <ConfirmButton label="Erase" subject="this device" title={`Erase the device ${id}?`} action={erase}>
          <p>It leaves every count, set and send, on past days too. This cannot be undone. An opt-out still holds.</p>
        </ConfirmButton>
      </div>
      <dl class="stats">
        <Stat label="First seen" value={firstSeen ? formatDay(firstSeen) : undefined} />
        <Stat label="Last seen" value={lastSeen ? formatDay(lastSeen) : undefined} />
        <Stat label="Active days" value={formatCount(active.length)} />
        <Stat label="Offset" value={String(profile.offset)} />
      </dl>
      <div class="grid">
        <Facts title="Properties and sets" none="It has none." facts={traits} />
        <Facts title="Messages" none="No campaign has been sent to it." facts={messaging} />
      </div>
      <Facts
        title="Days"
        none="It has not been active."
        facts={days.filter(([, own]) => own.length > 0).map(([event, own]) => [event, listDays(own)])}
      />
      {sends.length > 0 && <Sends sends={sends} timeZone={timeZone} />}
    </>
  );
}

function Found({ space, id }: { space: Space; id: string }) {
  const loaded = useLoad((client) => client.space(space.name).profile(id), [space.name, id], false);
  return <When loaded={loaded}>{(profile) => <Device space={space} profile={profile} />}</When>;
}

function Search({ space, id }: { space: Space; id: string }) {
  const [typed, setTyped] = useState(id);
  useLayoutEffect(() => setTyped(id), [id]);
  function find(event: Event) {
    event.preventDefault();
    // Spaces may be part of a text ID.
    go({ id: space.idFormat === "text" ? typed : typed.trim() });
  }
  return (
    <form class="card" onSubmit={find}>
      <div class="find">
        <TextField label="Device ID" required value={typed} onChange={setTyped} />
        <Button type="submit" label="Look up" kind="primary" />
      </div>
    </form>
  );
}

export const DeviceRecord = ({ space, id = "" }: { space: Space; id?: string }) => (
  <>
    <Search space={space} id={id} />
    {id && <Found key={id} space={space} id={id} />}
  </>
);
