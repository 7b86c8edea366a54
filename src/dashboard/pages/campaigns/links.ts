import { hrefWith, type Route } from "../../location.ts";

type View = "day" | "results" | "edit" | "publisher";

/** A view of this page, about the campaign or publisher that `names` has, if any. */
export const viewOf = (view: View, names: Route["query"] = {}) => ({
  ...{ campaign: undefined, publisher: undefined },
  ...names,
  view: view === "day" ? undefined : view,
});

export const hrefOf = (view: View, names?: Route["query"]) => hrefWith(viewOf(view, names));
