import { When } from "../../components/blocks.tsx";
import { Dialog, FormDialog } from "../../forms/dialog.tsx";
import { CheckField, FieldRow, MoreSettings, SelectField, TextField, useFields } from "../../forms/fields.tsx";
import { useLoad, useSession } from "../../session.ts";
import { SINK_TYPES, type Sink, type SinkField, sinkOf, valuesOf } from "./sink-types.ts";
import { changeSource } from "./sources.ts";

/** What the service shows in a secret's place. Sent back, it keeps the secret. */
const MASK = "REDACTED";
const TYPE_LABELS = Object.fromEntries(Object.entries(SINK_TYPES).map(([type, { label }]) => [type, label]));

function Member({ field, ...bound }: { field: SinkField; value: string; onChange(value: string): void }) {
  const { path: _path, options, isSecret, ...text } = field;
  if (options) return <SelectField label={field.label} options={options} {...bound} />;
  if (!isSecret) return <TextField {...text} {...bound} />;
  const hint = bound.value === MASK ? "One is saved. Leave this as it is to keep it." : "It is never shown again.";
  return <TextField {...text} {...bound} hint={hint} type="password" autocomplete="new-password" />;
}

interface Props {
  /** The sources to choose from. */
  sources: string[];
  /** Left out, the sink is a new one. */
  sink?: Sink;
  onClose(): void;
}

export function SinkForm({ sources, sink, onClose }: Props) {
  const { client } = useSession();
  const { values, bind, change } = useFields({ ...valuesOf(sink ?? { name: "", type: "r2" }), source: sources[0] });
  const { source, type, texts } = values;

  function save() {
    const made = sinkOf(values);
    return changeSource(client, source, ({ sinks = [], ...settings }) => {
      const place = sinks.findIndex(({ name }) => name === made.name);
      if (!sink && place >= 0) throw new Error(`${source} has a sink ${made.name} already. Choose another name.`);
      return { ...settings, sinks: place < 0 ? [...sinks, made] : sinks.with(place, made) };
    });
  }

  return (
    <FormDialog
      title={sink ? `Edit the sink ${source} / ${sink.name}` : "New sink"}
      note={sink ? "It keeps its place in the log" : "It gets the records that arrive from now on"}
      submit="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {!sink && (
        <>
          <FieldRow>
            <SelectField label="Source" options={sources} {...bind("source")} />
            <TextField label="Name" placeholder="archive" required {...bind("name")} />
          </FieldRow>
          <SelectField
            label="Type"
            options={TYPE_LABELS}
            value={type}
            onChange={(type) => change({ type: type as Sink["type"], texts: {} })}
          />
        </>
      )}
      {SINK_TYPES[type].fields.map((field) => (
        <Member
          key={`${type} ${field.path}`}
          field={field}
          value={texts[field.path] ?? ""}
          onChange={(text) => change({ texts: { ...texts, [field.path]: text } })}
        />
      ))}
      <CheckField label="Paused" hint="It sends nothing, and its backlog grows" {...bind("paused")} />
      <MoreSettings example='{"filter": {"status": {"gte": 500}}, "start": "oldest"}' {...bind("more")} />
    </FormDialog>
  );
}

/** The list of sources has only a sink's name and type, so this reads the rest first. */
export function EditSink({ source, name, onClose }: { source: string; name: string; onClose(): void }) {
  const loaded = useLoad((client) => client.call("GET /v1/sources/{source}", { params: { source } }), [], false);
  const sink = loaded.data?.sinks?.find((each) => each.name === name);
  if (sink) return <SinkForm sources={[source]} sink={sink} onClose={onClose} />;
  return (
    <Dialog title={`Edit the sink ${source} / ${name}`} onClose={onClose}>
      <When loaded={loaded}>{() => <p>It has been removed.</p>}</When>
    </Dialog>
  );
}
