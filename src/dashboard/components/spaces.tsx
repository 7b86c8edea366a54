import type { ComponentChildren } from "preact";
import type { Reply } from "../../client/index.ts";
import { go, useDefaultsInAddress } from "../location.ts";
import { useLoad } from "../session.ts";
import { curl, Empty, Notice, PageHead, When } from "./blocks.tsx";

export type Space = Reply<"GET /v1/spaces">["spaces"][number];

interface Props {
  name?: string;
  /** The settings in the address that another space does not take over. */
  clears: string[];
  children: (space: Space, picker: ComponentChildren) => ComponentChildren;
}

/** Gives a page the space that the address names, and a control to change it. */
export function InSpace({ name, clears, children }: Props) {
  const loaded = useLoad((client) => client.call("GET /v1/spaces"), []);
  const spaces = loaded.data?.spaces ?? [];
  // A space that someone made is preferred, since `default` exists even when it is unused.
  const usual = spaces.find((each) => each.name !== "default") ?? spaces.at(0);
  const space = name ? spaces.find((each) => each.name === name) : usual;
  useDefaultsInAddress({ space: usual?.name });
  const cleared = Object.fromEntries(clears.map((setting) => [setting, undefined]));
  const picker = spaces.length > (space ? 1 : 0) && (
    <select
      id="space"
      aria-label="Space"
      value={space?.name ?? ""}
      onChange={({ currentTarget }) => go({ ...cleared, space: currentTarget.value })}
    >
      {!space && <option value="">Choose a space</option>}
      {spaces.map((each) => (
        <option key={each.name}>{each.name}</option>
      ))}
    </select>
  );
  return (
    <When loaded={loaded}>
      {() =>
        space ? (
          children(space, picker)
        ) : (
          <>
            <PageHead title={name ?? "Spaces"}>{picker}</PageHead>
            {name ? (
              <Notice tone="warn">There is no space {name} that this token may see.</Notice>
            ) : (
              <Empty title="No spaces yet" command={curl("PUT", "/v1/spaces/my-app", { timeZone: "UTC" })}>
                A space is one app's devices. None that this token may see exists.
              </Empty>
            )}
          </>
        )
      }
    </When>
  );
}
