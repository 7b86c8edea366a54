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
    const twin = lost.id ? document.getElementById(lost.id) : null;
    const heir = twin ?? path.find((each) => each.isConnected);
    path = [];
    if (!heir || heir === document.body) return;
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
