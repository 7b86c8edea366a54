// The button that sends log files, and the dialog that follows them.
import { useEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../components/icons.tsx";
import { Actions, Button } from "../forms/action.tsx";
import { Dialog } from "../forms/dialog.tsx";
import { hrefTo } from "../location.ts";
import { useSession } from "../session.ts";
import { DomainQuestion } from "./domain-question.tsx";
import { useDrop } from "./drop.ts";
import { FileResult } from "./file-result.tsx";
import { useQueue } from "./queue.ts";

export function Upload() {
  const { access, refresh } = useSession();
  const picker = useRef<HTMLInputElement>(null);
  const [isOpen, setOpen] = useState(false);
  const { files, isBusy, send, stop, clear } = useQueue();
  const asking = files.filter(({ stage }) => stage === "asking");

  function take(chosen: File[]): void {
    if (chosen.length === 0) return;
    if (!isOpen && !isBusy) clear();
    for (const file of chosen) send({ file });
    setOpen(true);
  }

  useEffect(() => {
    if (isBusy || files.length === 0) return;
    const domains = [...new Set(files.flatMap(({ total }) => total?.domains ?? []))];
    // Someone who has closed the dialog is busy elsewhere, and stays there.
    if (isOpen && domains.length > 0 && access.scopes.includes("read"))
      location.assign(hrefTo("domains", { domain: domains.length === 1 ? domains[0] : "*", window: "all" }));
    setOpen(true);
    refresh();
  }, [isBusy]);

  const isOver = useDrop(take);
  const label = !isBusy ? "Send a log" : files.some(({ trouble }) => trouble) ? "Trying again…" : "Sending…";
  return (
    <>
      <button
        type="button"
        class={isBusy ? "send under-way" : "send"}
        aria-label={label}
        onClick={() => (isBusy ? setOpen(true) : picker.current?.click())}
      >
        <Icon name="upload" />
        <span>{label}</span>
      </button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          take([...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
      {isOver && <div class="drop">Drop to count this log</div>}
      {isOpen && (
        <Dialog title="Send logs" note={isBusy && "This goes on if you close it"} isWide onClose={() => setOpen(false)}>
          <ul class="rows">
            {files.map((queued) => (
              <FileResult key={queued.id} queued={queued} send={send} />
            ))}
          </ul>
          {!isBusy && asking.length > 0 && <DomainQuestion files={asking} send={send} />}
          {isBusy && (
            <Actions>
              <Button label="Stop" onClick={stop} />
            </Actions>
          )}
        </Dialog>
      )}
    </>
  );
}
