// A visit lasts from the opening of a route until the person leaves it, by a link, by Cancel or by Back.
//
// Leaving is like a reload: what was already sent may still go through, and the code that waited for it never resumes.

let visit = new AbortController();

/** Aborts when the person leaves. Whatever must then be closed or abandoned listens to it. */
export const visitSignal = () => visit.signal;

export function endVisit() {
  const ended = visit;
  visit = new AbortController();
  ended.abort();
}

/** Settles as `work` does, or never if the person has left by then. */
export function whileHere(work) {
  const { signal } = visit;
  return Promise.resolve(work).finally(() => signal.aborted && new Promise(() => {}));
}

/** `object`, with every promise that its methods return passed through `whileHere`. */
export function boundToVisits(object) {
  return new Proxy(object, {
    get(target, name) {
      if (typeof target[name] !== "function") return target[name];
      return (...parameters) => {
        const result = target[name](...parameters);
        return result instanceof Promise ? whileHere(result) : result;
      };
    },
  });
}
