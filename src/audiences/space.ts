import { OffsetSpace } from "../spaces/space.ts";

export class Space extends OffsetSpace {}
