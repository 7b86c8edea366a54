import { ForwardingSource } from "../forwarding/forwarding-source.ts";

export class Source extends ForwardingSource {}
