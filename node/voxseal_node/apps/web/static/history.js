// The browser's history. The address never changes, so an application's request in it survives Back.
//
// An entry holds only the name of a route to open afresh. A route has one entry for its first screen and one for all
// its later screens, so Back from any of those returns to the first, and never to the middle of a task.

/** The present entry's route, the first screen that it showed, and whether it has gone on to another. */
let here = null;

/** With `returning`, the browser has moved to the route's entry already. */
export function enterRoute(route, { returning = false } = {}) {
  // A route that showed nothing has only led to this one, or failed.
  const isNew = !returning && here?.first && !here.inner && here.route !== route;
  write(route, isNew);
  here = { route, first: null, inner: false };
}

export function enterScreen(screen) {
  if (!here || here.inner || screen === (here.first ??= screen)) return;
  here.inner = true;
  write(here.route, true);
}

/** Whether the entry before this one is the page's own. */
export const canGoBack = () => history.state?.depth > 0;

/** `open` is given the route that Back or Forward has reached. */
export function onReturn(open) {
  addEventListener("popstate", ({ state }) => here && state && open(state.route));
}

function write(route, isNew) {
  const depth = history.state?.depth ?? 0;
  if (isNew) history.pushState({ route, depth: depth + 1 }, "");
  else history.replaceState({ route, depth }, "");
}
