import { useRef, useState } from "preact/hooks";

/** A finger that moves less than this has tapped, even if it crossed several thin columns. */
const DRAG_FROM_PX = 8;
/** A finger that rests longer than this is reading the column, since a touch screen has no hover. */
const LONG_PRESS_MS = 500;

/** Which of a chart's columns a pointer or the keyboard is on. A range runs from `anchor` to `cursor`. */
export function useColumnCursor(
  last: number,
  columnAt: (clientX: number) => number,
  onPick?: (first: number, last: number) => void,
) {
  const [state, setState] = useState<{ cursor?: number; anchor?: number }>({});
  const press = useRef<{ clientX: number; timeStamp: number } | undefined>(undefined);
  const within = (column: number) => Math.max(0, Math.min(last, column));
  const [cursor, anchor] = [state.cursor, state.anchor].map((each) => (each === undefined ? each : within(each)));

  function clear() {
    press.current = undefined;
    setState({});
  }

  function pick(one: number, other = one) {
    setState({ cursor: one });
    onPick?.(Math.min(one, other), Math.max(one, other));
  }

  function pointedAt({ clientX }: PointerEvent) {
    const startX = press.current?.clientX ?? clientX;
    const isDrag = Math.abs(clientX - startX) >= DRAG_FROM_PX;
    const [from, to] = [startX, clientX].map((each) => within(columnAt(each)));
    return isDrag ? { cursor: to, anchor: onPick && from } : { cursor: from };
  }

  const handlers = {
    onPointerDown(event: PointerEvent) {
      if (event.button !== 0) return;
      press.current = event;
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      setState(pointedAt(event));
    },
    onPointerMove: (event: PointerEvent) => setState(pointedAt(event)),
    onPointerUp(event: PointerEvent) {
      if (!press.current) return;
      const pointed = pointedAt(event);
      const isReading = event.pointerType !== "mouse" && event.timeStamp - press.current.timeStamp > LONG_PRESS_MS;
      press.current = undefined;
      if (!onPick || (isReading && pointed.anchor === undefined)) return;
      pick(pointed.cursor, pointed.anchor);
      if (event.pointerType !== "mouse") clear();
    },
    onPointerCancel: clear,
    onPointerLeave: ({ pointerType }: PointerEvent) => pointerType === "mouse" && clear(),
    onFocus: ({ currentTarget }: FocusEvent) =>
      (currentTarget as Element).matches(":focus-visible") && setState({ cursor: cursor ?? last }),
    onBlur: clear,
    onKeyDown(event: KeyboardEvent) {
      const now = cursor ?? last;
      if (event.key === "Enter") pick(now, anchor);
      if (event.key === "Escape") clear();
      const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      setState({ cursor: within(next), anchor: event.shiftKey && onPick ? (anchor ?? now) : undefined });
    },
  };
  return { cursor, anchor, handlers };
}
