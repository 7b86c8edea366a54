// The files that the user has chosen. They are sent one by one, and none stops those behind it.
import { useEffect, useRef, useState } from "preact/hooks";
import { Client } from "../../client/index.ts";
import { randomId } from "../../client/random-id.ts";
import { useSession } from "../session.ts";
import { type FileChoices, type FileStatus, sendFile } from "./send-file.ts";

export interface QueuedFile extends FileStatus {
  id: string;
  file: File;
  choices: FileChoices;
}

export const isUnderWay = ({ stage }: FileStatus) => ["waiting", "checking", "sending"].includes(stage);

const warnOnLeaving = (event: Event) => event.preventDefault();

export function useQueue() {
  const { token, access } = useSession();
  const [files, setFiles] = useState<QueuedFile[]>([]);
  const last = useRef(Promise.resolve());
  const stopper = useRef(new AbortController());
  const isBusy = files.some(isUnderWay);

  function stop(): void {
    stopper.current.abort(new Error("You stopped it."));
    stopper.current = new AbortController();
  }

  /** Queues a new file, or with its `id` an earlier one again. */
  function send({ id = randomId(), file, choices = {} }: Partial<QueuedFile> & { file: File }): void {
    const queued: QueuedFile = { id, file, choices, stage: "waiting" };
    setFiles((all) =>
      all.some((each) => each.id === id) ? all.map((each) => (each.id === id ? queued : each)) : [...all, queued],
    );
    const report = (change: Partial<FileStatus>) =>
      setFiles((all) => all.map((each) => (each.id === id ? { ...each, ...change } : each)));
    const client = new Client({ url: location.origin, token, onRetry: ({ message }) => report({ trouble: message }) });
    const context = { client, deploymentId: access.deploymentId, signal: stopper.current.signal, report };
    last.current = last.current.then(() => sendFile(file, choices, context));
  }

  // Signing out ends the uploads.
  useEffect(() => stop, []);
  useEffect(() => {
    if (isBusy) addEventListener("beforeunload", warnOnLeaving);
    return () => removeEventListener("beforeunload", warnOnLeaving);
  }, [isBusy]);
  return { files, isBusy, send, stop, clear: () => setFiles([]) };
}

export type Queue = ReturnType<typeof useQueue>;
