/**
 * A text of four bytes or more that is expected at one place in many lines. It is compared eight bytes at a time, as
 * doubles. Bytes that spell NaN never match, so a caller must treat a mismatch only as a reason to take its slow path.
 * +0 and -0 match each other, so the text must hold no NUL.
 */
export class Literal {
  length = 0;
  /** The last step overlaps the one before it, so that it ends where the text does. */
  readonly #steps = [0.5, 0.5];

  copy(view: DataView, start: number, end: number): void {
    const steps = this.#steps;
    this.length = end - start;
    if (this.length < 8) {
      steps[0] = view.getInt32(start, true);
      steps[1] = view.getInt32(end - 4, true);
    } else
      for (let at = start; at < end; at += 8) steps[(at - start) >> 3] = view.getFloat64(Math.min(at, end - 8), true);
  }

  /** If the text holds no newline, this reads at most eight bytes past the line. */
  isAt(view: DataView, start: number): boolean {
    const steps = this.#steps;
    const lastAt = start + this.length - 8;
    if (lastAt < start) return view.getInt32(start, true) === steps[0] && view.getInt32(lastAt + 4, true) === steps[1];
    let step = 0;
    for (let at = start; at < lastAt; at += 8) if (view.getFloat64(at, true) !== steps[step++]) return false;
    return view.getFloat64(lastAt, true) === steps[step];
  }
}
