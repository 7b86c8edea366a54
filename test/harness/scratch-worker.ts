import { DurableObject } from "cloudflare:workers";

/** An object with nothing in it, whose SQLite storage the unit tests borrow. */
export class Scratch extends DurableObject {}

export default {};
