/**
 * A browser drops focus to the top of the page when the focused element is removed. This hands it to the element
 * that has taken over its `id`, or else to the nearest ancestor that is left.
 */
export function keepFocus(): void {
  let path: HTMLElement[] = [];
  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((each) => each instanceof HTMLElement);
  });
  new MutationObserver(() => {
    const [lost] = path;
    if (!lost || lost.isConnected || document.activeElement !== document.body) return;
    const sameId = lost.id ? document.getElementById(lost.id) : null;
    const next = sameId ?? path.find((each) => each.isConnected);
    path = [];
    if (!next || next === document.body) return;
    if (next.tabIndex < 0) next.tabIndex = -1;
    next.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
