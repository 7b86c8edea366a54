import { BitmapRange } from "../spaces/range.ts";

export class Range extends BitmapRange {}
