import { useEffect, useRef } from "preact/hooks";
import { formatNames, plural, printable } from "../../client/format.ts";
import { EdgetallyError } from "../../client/index.ts";
import { Button } from "../forms/action.tsx";
import { CheckField, TextField, useFields } from "../forms/fields.tsx";
import { Form } from "../forms/form.tsx";
import { useSession } from "../session.ts";
import type { Queue, QueuedFile } from "./queue.ts";

/** Asks for the domain of the first of `files`, all of which have lines without a host. */
export function DomainQuestion({ files, send }: { files: QueuedFile[] } & Pick<Queue, "send">) {
  const { client, access } = useSession();
  const [only] = access.domains.length === 1 && !access.domains[0].includes("*") ? access.domains : [""];
  const { values, bind } = useFields({ domain: only, isForAll: true });
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => box.current?.querySelector("input")?.focus(), []);
  const seesAll = access.domains.includes("*");

  function answer(domain: string): void {
    for (const each of values.isForAll ? files : [files[0]]) send({ ...each, choices: { ...each.choices, domain } });
  }

  async function check(): Promise<void> {
    const domain = values.domain.trim();
    await client.call("POST /v1/logs", { query: { domain, dryRun: true }, upload: "\n" }).catch((error) => {
      if (!(error instanceof EdgetallyError && error.status === 404)) throw error;
      throw new Error(`This token may not write to ${domain}.`);
    });
    answer(domain);
  }

  const without = <Button label={seesAll ? "Count them under _other" : "Leave them out"} onClick={() => answer("")} />;
  return (
    <div ref={box} class="question">
      <Form submit="Send" onSubmit={check} otherActions={without}>
        <TextField
          label={`Lines in ${printable(files[0].file.name)} name no host. Which domain are they for?`}
          hint={seesAll ? "Lines that name a host keep it." : `This token may write to ${formatNames(access.domains)}.`}
          placeholder="example.com"
          inputMode="url"
          required
          {...bind("domain")}
        />
        {files.length > 1 && (
          <CheckField label={`The same for ${plural(files.length - 1, "other file")}`} {...bind("isForAll")} />
        )}
      </Form>
    </div>
  );
}
