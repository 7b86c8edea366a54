import { StoredObject } from "../platform/stored-object.ts";

export class ForwardingSource extends StoredObject {}
