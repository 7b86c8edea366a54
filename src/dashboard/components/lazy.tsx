import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { PausedContext } from "../session.ts";

/** Its children load only while they are on or near the screen, so a card that nobody looks at costs nothing. */
export function Lazy({ children }: { children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((entries) => setNear(entries[entries.length - 1].isIntersecting), {
      rootMargin: "40px",
    });
    observer.observe(ref.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  return (
    <div ref={ref} class="lazy">
      <PausedContext.Provider value={!isNear}>{children}</PausedContext.Provider>
    </div>
  );
}
