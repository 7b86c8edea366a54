import { defineRoute } from "../../platform/http/route.ts";
import { openSpace } from "../directory.ts";
import { policyChangesSchema, policySchema } from "../dispatcher/schemas.ts";
import { askDispatcher, inSpace, READERS, SENDERS } from "./route-parts.ts";

export const policyRoutes = [
  defineRoute(
    {
      method: "put",
      ...inSpace("policy"),
      summary: "Replace the limits that hold for every send",
      access: SENDERS,
      body: policySchema,
      reply: policySchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.changePolicy(space, call.body), openSpace),
  ),
  defineRoute(
    {
      method: "patch",
      ...inSpace("policy"),
      summary: "Replace the given fields of the policy, and keep the others",
      access: SENDERS,
      body: policyChangesSchema,
      reply: policySchema,
    },
    (call) => askDispatcher(call, async (stub, space) => await stub.changePolicy(space, call.body), openSpace),
  ),
  defineRoute(
    { method: "get", ...inSpace("policy"), summary: "The policy", access: READERS, reply: policySchema },
    (call) => askDispatcher(call, async (stub) => await stub.getPolicy()),
  ),
  defineRoute(
    {
      method: "delete",
      ...inSpace("restore-hold"),
      summary: "Let a restored space send, though it does not know who opted out or was messaged after its backup",
      access: SENDERS,
    },
    (call) => askDispatcher(call, (stub, space) => stub.setHeld(space, false)),
  ),
];
