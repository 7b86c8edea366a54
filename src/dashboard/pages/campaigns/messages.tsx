// A campaign's messages in its form, each beside a preview.
import { formatShare } from "../../../client/format.ts";
import { MAX_MESSAGES } from "../../../platform/limits/campaigns.ts";
import { Button } from "../../forms/action.tsx";
import { FieldRow, TextArea, TextField } from "../../forms/fields.tsx";
import { type MessageDraft, messageDraft, type Notification } from "./campaign-draft.ts";

const hostOf = (url: string) => (URL.canParse(url) ? new URL(url).host : "");

/** The icon is only named, because the page may load nothing from another origin. */
function Preview({ title, body, url, icon }: Notification) {
  return (
    <figure class="preview">
      <div class="notification">
        {icon && <span class="notification-icon">icon</span>}
        <div>
          <strong dir="auto">{title || "The title"}</strong>
          <p dir="auto">{body}</p>
          {hostOf(url) && <p class="note">Opens {hostOf(url)}</p>}
        </div>
      </div>
      <figcaption class="note">
        A preview. Each system cuts long text in its own way.{icon && " The icon is not loaded here."}
      </figcaption>
    </figure>
  );
}

interface ContentProps {
  message: MessageDraft;
  isPushed: boolean;
  edit(changes: Partial<MessageDraft>): void;
}

function Content({ message, isPushed, edit }: ContentProps) {
  const bind = (field: keyof Notification | "json") => ({
    value: message[field] ?? "",
    onChange: (value: string) => edit({ [field]: value, stored: undefined }),
  });
  if (message.json !== undefined)
    return <TextArea label="Content" hint="Any JSON. Your sender gets it." isCode rows={5} {...bind("json")} />;
  return (
    <>
      <TextField label="Title" required={isPushed} {...bind("title")} />
      <TextArea label="Text" rows={2} {...bind("body")} />
      <FieldRow>
        <TextField label="Link" type={isPushed ? "url" : "text"} required={isPushed} {...bind("url")} />
        <TextField label="Icon's address" type={isPushed ? "url" : "text"} {...bind("icon")} />
      </FieldRow>
    </>
  );
}

interface Props {
  value: MessageDraft[];
  isPushed: boolean;
  onChange(messages: MessageDraft[]): void;
}

export function Messages({ value: messages, isPushed, onChange }: Props) {
  const weights = messages.reduce((sum, { weight }) => sum + Number(weight), 0);
  const freeId = [..."abcdefghijklmnopqrstuvwxyz"].find((id) => messages.every((each) => each.id !== id)) ?? "";
  const added = { ...messageDraft({ id: freeId, weight: 1 }), json: messages[0].json === undefined ? undefined : "" };
  return (
    <>
      {messages.map((message, index) => {
        const edit = (changes: Partial<MessageDraft>) => onChange(messages.with(index, { ...message, ...changes }));
        return (
          <fieldset key={index} class="message" aria-label={`Message ${index + 1}`}>
            <div class="stack form">
              <FieldRow>
                <TextField
                  label="ID"
                  hint="Its name in the results"
                  required
                  value={message.id}
                  onChange={(id) => edit({ id })}
                />
                <TextField
                  label="Weight"
                  hint={`${formatShare(Number(message.weight) / weights || 0, 0)} of the devices`}
                  {...{ min: 1, max: 100, required: true }}
                  type="number"
                  value={message.weight}
                  onChange={(weight) => edit({ weight })}
                />
              </FieldRow>
              <Content {...{ message, isPushed, edit }} />
            </div>
            <div class="stack">
              {message.json === undefined && <Preview {...message} />}
              {messages.length > 1 && (
                <Button
                  label="Remove"
                  subject={`message ${index + 1}`}
                  kind="small"
                  onClick={() => onChange(messages.toSpliced(index, 1))}
                />
              )}
            </div>
          </fieldset>
        );
      })}
      {messages.length < MAX_MESSAGES && (
        <Button label="Add a message to test" kind="small" onClick={() => onChange([...messages, added])} />
      )}
    </>
  );
}
