// Moving between screens by name, so that no screen's module imports another's. main.js holds the table of routes.
//
// Back opens a route again, so opening one must only read and show. Changes belong in the actions of its screens.

import { enterRoute, onReturn } from "./history.js";
import { interrupt, leave } from "./view.js";
import { endVisit } from "./visit.js";

let routes;

export function defineRoutes(table) {
  routes = table;
  onReturn((name) => {
    enterRoute(name, { returning: true });
    interrupt(() => navigate(name in routes ? name : "home"));
  });
  addEventListener("pagehide", endVisit);
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}

/** The history keeps no `parameters`, which may be someone's secret, so Back to such a route goes home instead. */
export function navigate(name, ...parameters) {
  return leave(() => {
    enterRoute(parameters.length ? "home" : name);
    return routes[name](...parameters);
  });
}

/** An action for `show` that opens a route. It works even while another action is running. */
export const link = (name) => Object.assign(() => navigate(name), { leaves: true });

/** Links, each under the name of its route. */
export const links = (...names) => Object.fromEntries(names.map((name) => [name, link(name)]));
