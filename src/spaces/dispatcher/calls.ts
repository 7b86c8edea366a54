import { callObject } from "../../platform/objects/call.ts";
import { readSpace, type SpaceInfo } from "../directory.ts";

type DispatcherStub = ReturnType<Env["DISPATCHER"]["getByName"]>;

export const READERS = ["campaigns", "read"] as const;
export const SENDERS = ["campaigns"] as const;

export function callDispatcher<Reply>(env: Env, space: SpaceInfo, call: (stub: DispatcherStub) => Promise<Reply>) {
  return callObject(env.DISPATCHER, space.key, call);
}

/** Calls the Dispatcher of the space that a route's path names. A write that adds to the space passes `openSpace`. */
export async function askDispatcher<Reply>(
  { env, params }: { env: Env; params: { space: string } },
  call: (stub: DispatcherStub, space: SpaceInfo) => Promise<Reply>,
  findSpace = readSpace,
): Promise<Reply> {
  const space = await findSpace(env, params.space);
  return callDispatcher(env, space, (stub) => call(stub, space));
}
