import type { ComponentChildren } from "preact";
import type { Reply } from "../../client/index.ts";
import { go } from "../location.ts";
import { useLoad } from "../session.ts";
import { curl, Empty, Notice, When } from "./blocks.tsx";

export type Space = Reply<"GET /v1/spaces">["spaces"][number];

interface Props {
  name?: string;
  children: (space: Space, picker: ComponentChildren) => ComponentChildren;
}

/** Gives a page the space that the address names, and a control to change it. */
export function InSpace({ name, children }: Props) {
  const loaded = useLoad((client) => client.call("GET /v1/spaces"), []);
  return (
    <When loaded={loaded}>
      {({ spaces }) => {
        // A space that someone made is preferred, since `default` exists even when it is unused.
        const space =
          spaces.find((each) => each.name === name) ?? spaces.find((each) => each.name !== "default") ?? spaces.at(0);
        if (!space) {
          return (
            <Empty title="No spaces yet" command={curl("PUT", "/v1/spaces/my-app", { timeZone: "UTC" })}>
              A space is one app's devices. None that this token may see exists.
            </Empty>
          );
        }
        const picker = spaces.length > 1 && (
          <select
            aria-label="Space"
            value={space.name}
            onChange={({ currentTarget }) => go({ space: currentTarget.value })}
          >
            {spaces.map((each) => (
              <option key={each.name}>{each.name}</option>
            ))}
          </select>
        );
        return (
          <>
            {name && name !== space.name && (
              <Notice tone="warn">There is no space {name} that this token may see.</Notice>
            )}
            {children(space, picker)}
          </>
        );
      }}
    </When>
  );
}
