// Makes or edits a source, and shows how sample lines are read under the settings as they are typed.

import { useState } from "preact/hooks";
import type { LogTotal } from "../../../client/index.ts";
import { isAllBad } from "../../../client/logs.ts";
import { When } from "../../components/blocks.tsx";
import { FormDialog } from "../../forms/dialog.tsx";
import {
  CheckField,
  FieldRow,
  MoreSettings,
  SelectField,
  TextArea,
  TextField,
  useFields,
} from "../../forms/fields.tsx";
import { readObject, useSettled, writeObject } from "../../forms/typed.ts";
import { useLoad, useSession } from "../../session.ts";
import { FORMAT_LABELS, type FormatName } from "./formats.ts";
import { Reading } from "./reading.tsx";
import { changeSource, type Settings, type Source } from "./sources.ts";

const OWN = "own";
const FORMATS = { "": "Recognise each line", [OWN]: "My own format", ...FORMAT_LABELS };

/** The settings that decide how long unread lines are kept. */
const keepingOf = ({ rules, keepUnreadSeconds }: Settings | Source) =>
  `${rules?.addresses ?? "keep"} ${keepUnreadSeconds}`;

function valuesOf({ name, format, logFormat, timeZone = "", sinks: _sinks, details: _details, ...more }: Source) {
  // A list of formats has no field of its own.
  const [one, list] = typeof logFormat === "string" ? [logFormat] : [undefined, logFormat];
  return {
    name,
    format: (one === undefined ? (format ?? "") : OWN) as string,
    logFormat: one ?? "",
    timeZone,
    more: writeObject({ logFormat: list, ...more }),
  };
}

type Values = ReturnType<typeof valuesOf>;

function settingsOf({ format, logFormat, timeZone, more }: Values): Settings {
  const others = readObject("More settings", more);
  if ("sinks" in others)
    throw new Error("Leave sinks out of More settings, and add them under Sinks once this is saved.");
  return {
    ...others,
    ...(format === OWN ? { logFormat } : format && { format: format as FormatName }),
    ...(timeZone.trim() && { timeZone: timeZone.trim() }),
  };
}

function DryRun({ source = "default", values, lines }: { source?: string; values: Values; lines: string }) {
  const typed = useSettled(JSON.stringify([{ ...values, name: "" }, lines]));
  const loaded = useLoad(
    async (client) => {
      const [values, lines]: [Values, string] = JSON.parse(typed);
      const total = await client
        .call("POST /v1/sources/{source}/dry-run", {
          params: { source },
          body: { settings: settingsOf(values), lines },
        })
        .catch((error) => (isAllBad(error) ? (error.problem as LogTotal) : Promise.reject(error)));
      return { total, lines: lines.split("\n") };
    },
    [typed],
    false,
  );
  return (
    <When loaded={loaded}>{({ total, lines }) => <Reading total={total} textOf={(line) => lines[line - 1]} />}</When>
  );
}

interface Props {
  /** Left out, the source is a new one. */
  source?: Source;
  lines?: string;
  onClose(): void;
}

export function SourceForm({ source, lines = "", onClose }: Props) {
  const { client } = useSession();
  const { values: all, bind } = useFields({ ...valuesOf(source ?? { name: "" }), lines });
  const { lines: sample, ...values } = all;
  /** Undefined until the question has been asked. */
  const [mayDelete, setMayDelete] = useState<boolean>();

  async function save() {
    const settings = settingsOf(values);
    if (source?.details?.unreadLines && keepingOf(settings) !== keepingOf(source) && !mayDelete) {
      setMayDelete(false);
      throw new Error(
        "Hiding addresses, or a lower keepUnreadSeconds, deletes the unread lines. Replay them first, or tick the box.",
      );
    }
    if (source) return changeSource(client, source.name, ({ sinks }) => ({ ...settings, sinks }));
    const name = values.name.trim();
    const { sources } = await client.call("GET /v1/sources");
    if (sources.some((each) => each.name === name))
      throw new Error(`There is a source ${name} already. Edit it, or choose another name.`);
    return client.call("PUT /v1/sources/{source}", { params: { source: name }, body: settings });
  }

  const isReady = sample.trim() !== "" && (values.format !== OWN || values.logFormat.trim() !== "");
  return (
    <FormDialog
      title={source ? `Edit the source ${source.name}` : "New source"}
      note="A source says how its logs are read"
      submit="Save"
      isWide
      onSubmit={save}
      onClose={onClose}
    >
      {!source && <TextField label="Name" placeholder="web" required {...bind("name")} />}
      <TextArea
        label="Sample lines"
        hint="Paste a few lines to see how they are read. This stores and counts nothing."
        rows={4}
        isCode
        {...bind("lines")}
      />
      <FieldRow>
        <SelectField<string> label="Format" options={FORMATS} {...bind("format")} />
        <TextField label="Zone of times that name none" placeholder="UTC" {...bind("timeZone")} />
      </FieldRow>
      {values.format === OWN && (
        <TextArea
          label="Log format"
          hint="As it stands in the configuration of nginx, Apache, HAProxy or Envoy."
          placeholder="$time_iso8601|$host|$status|$request_uri"
          rows={2}
          isCode
          required
          {...bind("logFormat")}
        />
      )}
      <MoreSettings example='{"fields": {"status": "code"}, "rules": {"addresses": "truncate"}}' {...bind("more")} />
      {isReady && <DryRun source={source?.name} values={values} lines={sample} />}
      {mayDelete !== undefined && (
        <CheckField label="The unread lines may be deleted" value={mayDelete} onChange={setMayDelete} />
      )}
    </FormDialog>
  );
}
