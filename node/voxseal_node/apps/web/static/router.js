// Moving between screens by name, so that no screen's module imports another's. main.js holds the table of routes.

let routes;

export function defineRoutes(table) {
  routes = table;
}

export const navigate = (name, ...parameters) => routes[name](...parameters);

/** Actions for `show`, each of which opens the screen of the same name. */
export const links = (...names) => Object.fromEntries(names.map((name) => [name, () => navigate(name)]));
