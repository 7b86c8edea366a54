import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Mounts its children once they come near the screen, so that a card nobody scrolls to asks the service nothing. */
export function Lazy({ children }: { children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  const [isNear, setNear] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some((each) => each.isIntersecting) && setNear(true),
      {
        rootMargin: "150px",
      },
    );
    observer.observe(ref.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  return isNear ? children : <div ref={ref} class="placeholder lazy" />;
}
