import { useEffect, useRef, useState } from "preact/hooks";
import { formatBytes, formatCount, plural, printable } from "../../client/format.ts";
import type { LogTotal } from "../../client/index.ts";
import { addToTotal, emptyTotal } from "../../client/logs.ts";
import { canCut, NEWLINE } from "../../client/parts.ts";
import { KB } from "../../platform/units.ts";
import { hrefTo } from "../location.ts";
import { clientFor, useSession } from "../session.ts";
import { Meter, Notice } from "./blocks.tsx";
import { Icon } from "./icons.tsx";

const UPLOAD_RETRIES = 8;
const SAMPLE_BYTES = 256 * KB;
const LISTED_ERRORS = 5;

/** A file that names no host stops at `asking`, because lines counted under `_other` cannot be moved. */
type Stage =
  | { name: "asking" }
  | { name: "sending"; share: number }
  | { name: "sent"; total: LogTotal }
  | { name: "failed"; reason: string };

/** Calls `onFiles` for files dropped anywhere on the page, and says whether some are being dragged over it. */
function useDrop(onFiles: (files: File[]) => void): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const listener = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover" || (event.type === "dragleave" && event.relatedTarget !== null));
      if (event.type === "drop") onFiles([...event.dataTransfer.files]);
    };
    const types = ["dragover", "dragleave", "drop"] as const;
    for (const type of types) addEventListener(type, listener);
    return () => {
      for (const type of types) removeEventListener(type, listener);
    };
  });
  return isOver;
}

/** Enough of a log to learn whether it names its hosts. Compressed data and JSON documents cannot be cut short. */
async function sampleOf(file: File): Promise<Blob> {
  const head = new Uint8Array(await file.slice(0, SAMPLE_BYTES).arrayBuffer());
  const wholeLines = head.lastIndexOf(NEWLINE) + 1;
  return canCut(head) && file.size > SAMPLE_BYTES && wholeLines > 0 ? file.slice(0, wholeLines) : file;
}

function Outcome({ total: { accepted, duplicates, rejected, errors, format } }: { total: LogTotal }) {
  return (
    <>
      <Notice tone={accepted > 0 ? "good" : "warn"}>
        {accepted > 0 ? `Counted ${plural(accepted, "request")} as ${format}.` : "There were no requests in it."}
        {duplicates > 0 && ` ${formatCount(duplicates)} had been counted already, and were not counted again.`}
      </Notice>
      {rejected > 0 && <p>Refused {plural(rejected, "line")}:</p>}
      {errors.slice(0, LISTED_ERRORS).map(({ line, reason }) => (
        <p key={line} class="note">
          Line {line}: {printable(reason)}
        </p>
      ))}
    </>
  );
}

export function Upload() {
  const { token, refresh } = useSession();
  const picker = useRef<HTMLInputElement>(null);
  const dialog = useRef<HTMLDialogElement>(null);
  const [files, setFiles] = useState<File[]>([]);
  const [stage, setStage] = useState<Stage>();
  const client = clientFor(token, UPLOAD_RETRIES);
  const sizeOf = (some: File[]) => some.reduce((sum, file) => sum + file.size, 0);
  const fail = (error: Error) => setStage({ name: "failed", reason: error.message });

  async function send(chosen: File[], domain?: string) {
    const total = emptyTotal();
    setStage({ name: "sending", share: 0 });
    for (const [index, file] of chosen.entries()) {
      const beforeBytes = sizeOf(chosen.slice(0, index));
      const onSent = ({ end }: { end: number }) =>
        setStage({ name: "sending", share: (beforeBytes + end) / sizeOf(chosen) });
      addToTotal(total, await client.sendLog(file, { domain, onSent }));
    }
    setStage({ name: "sent", total });
    if (total.accepted > 0)
      location.assign(
        hrefTo("domains", { domain: total.domains.length === 1 ? total.domains[0] : undefined, window: "all" }),
      );
    refresh();
  }

  async function take(chosen: File[]) {
    if (chosen.length === 0 || stage?.name === "sending") return;
    setFiles(chosen);
    setStage({ name: "sending", share: 0 });
    dialog.current?.showModal();
    for (const file of chosen) {
      const { records = [] } = await client.sendLog(await sampleOf(file), { dryRun: true });
      if (records.some(({ host }) => !host || host === "_other")) return setStage({ name: "asking" });
    }
    await send(chosen);
  }

  const isOver = useDrop((dropped) => take(dropped).catch(fail));
  return (
    <>
      <button type="button" class="send" aria-label="Send a log" onClick={() => picker.current?.click()}>
        <Icon name="upload" />
        <span>Send a log</span>
      </button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          take([...(currentTarget.files ?? [])]).catch(fail);
          currentTarget.value = "";
        }}
      />
      {isOver && <div class="drop">Drop to count this log</div>}
      <dialog ref={dialog} class="card" aria-label="Send a log">
        <header>
          <div>
            <h2>{files.length === 1 ? printable(files[0].name) : plural(files.length, "file")}</h2>
            <p class="note">{formatBytes(sizeOf(files))}</p>
          </div>
          <button type="button" class="plain" aria-label="Close" onClick={() => dialog.current?.close()}>
            <Icon name="close" />
          </button>
        </header>
        {stage?.name === "asking" && (
          <form
            class="stack"
            onSubmit={(event) => {
              event.preventDefault();
              send(files, String(new FormData(event.currentTarget).get("domain")).trim()).catch(fail);
            }}
          >
            <label>
              These lines name no host. Which domain are they for?
              <input name="domain" placeholder="example.com" required ref={(input) => input?.focus()} />
            </label>
            <button type="submit" class="primary">
              Send
            </button>
          </form>
        )}
        {stage?.name === "sending" && <Meter share={stage.share} />}
        {stage?.name === "sent" && <Outcome total={stage.total} />}
        {stage?.name === "failed" && <Notice tone="bad">{printable(stage.reason)}</Notice>}
      </dialog>
    </>
  );
}
