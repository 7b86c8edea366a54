import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { PausedContext } from "../session.ts";

const MARGIN_PX = 40;

/** Its children load only while they are on or near the screen, so a card that nobody looks at costs nothing. */
export function Lazy({ children }: { children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const element = ref.current as HTMLDivElement;
    // The observer first reports a frame later, and the service answers a page's questions faster if they come together.
    const { top, bottom } = element.getBoundingClientRect();
    setNear(top < innerHeight + MARGIN_PX && bottom > -MARGIN_PX);
    const observer = new IntersectionObserver((entries) => setNear(entries[entries.length - 1].isIntersecting), {
      rootMargin: `${MARGIN_PX}px`,
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={ref} class="lazy">
      <PausedContext.Provider value={!isNear}>{children}</PausedContext.Provider>
    </div>
  );
}
