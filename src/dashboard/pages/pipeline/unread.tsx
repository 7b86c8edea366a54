// The lines that a source has kept because it could not read them.
import { useState } from "preact/hooks";
import { formatCount, plural } from "../../../client/format.ts";
import type { Client } from "../../../client/index.ts";
import { causeOf } from "../../../platform/causes.ts";
import { MAX_LISTED_ERRORS } from "../../../platform/limits/platform.ts";
import { Meter, When } from "../../components/blocks.tsx";
import { Dialog, FormDialog } from "../../forms/dialog.tsx";
import { useLoad, useSession } from "../../session.ts";
import { Reading } from "./reading.tsx";
import { SourceForm } from "./source-form.tsx";
import type { Answering } from "./sources.ts";

const SAMPLED_BATCHES = 5;
const SAMPLED_LINE_LENGTH = 10_000;
const REPLAYED_AT_ONCE = 20;

interface Props {
  source: Answering;
  onClose(): void;
}

/** The first lines of a few batches that failed in different ways. */
async function readSample(client: Client, source: string): Promise<string> {
  const { batches } = await client.call("GET /v1/sources/{source}/unread", { params: { source } });
  const different = [...new Map(batches.map((batch) => [causeOf(batch.reason), batch])).values()].slice(
    0,
    SAMPLED_BATCHES,
  );
  const firstLines = async ({ cursor }: { cursor: string }) => {
    const reply = await client.call("GET /v1/sources/{source}/unread/{cursor}", {
      params: { source, cursor: Number(cursor) },
    });
    return (await reply.text()).trimEnd().split("\n", MAX_LISTED_ERRORS / different.length);
  };
  const lines = (await Promise.all(different.map(firstLines))).flat();
  return lines.map((line) => line.slice(0, SAMPLED_LINE_LENGTH)).join("\n");
}

/** The source's form, with its unread lines as the sample. */
export function FixFormat({ source: { intake, status, unreadLines, ...source }, onClose }: Props) {
  const loaded = useLoad((client) => readSample(client, source.name), [], false);
  if (loaded.data !== undefined) return <SourceForm source={source} lines={loaded.data} onClose={onClose} />;
  return (
    <Dialog title={`Edit the source ${source.name}`} isWide onClose={onClose}>
      <When loaded={loaded}>{() => null}</When>
    </Dialog>
  );
}

export function Replay({ source: { name, unreadLines }, onClose }: Props) {
  const { client } = useSession();
  const params = { source: name };
  const [done, setDone] = useState<{ accepted: number; lines: number }>();
  const trial = useLoad(
    (client) =>
      client.call("POST /v1/sources/{source}/unread/replay", {
        params,
        query: { dryRun: true, limit: SAMPLED_BATCHES },
      }),
    [],
    false,
  );

  async function replay(): Promise<void> {
    const sum = { accepted: 0, lines: 0 };
    for (let after = 0, more = true; more; ) {
      const page = await client.call("POST /v1/sources/{source}/unread/replay", {
        params,
        query: { after, limit: REPLAYED_AT_ONCE },
      });
      sum.accepted += page.accepted;
      sum.lines += page.accepted + page.dropped + page.rejected;
      setDone({ ...sum });
      [after, more] = [Number(page.cursor), page.more];
    }
  }

  return (
    <FormDialog
      title={`Replay ${plural(unreadLines, "line")} of ${name}`}
      note="Each counts once, as the source reads it now. Lines that still cannot be read stay"
      submit="Replay"
      isWide
      onSubmit={replay}
      onClose={onClose}
    >
      <When loaded={trial}>
        {(total) => (
          <>
            {total.more && <p>This is a trial of the first {SAMPLED_BATCHES} batches.</p>}
            <Reading total={total} />
          </>
        )}
      </When>
      {done && <Meter share={done.lines / unreadLines} />}
      {done && <p role="status">Counted {formatCount(done.accepted)} so far.</p>}
    </FormDialog>
  );
}
