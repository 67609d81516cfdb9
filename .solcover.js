const fs = require("node:fs");

const FOLDER = "build/coverage";

function requireFullCoverage() {
  const { total } = JSON.parse(fs.readFileSync(`${FOLDER}/coverage-summary.json`, "utf8"));
  for (const measure of ["statements", "branches", "functions", "lines"]) {
    const { covered, total: all } = total[measure];
    if (covered === 0 || covered < all) throw new Error(`The tests reach ${covered} of ${all} ${measure}`);
  }
}

module.exports = {
  skipFiles: ["mocks"],
  istanbulFolder: FOLDER,
  istanbulReporter: ["text", "html", "json-summary"],
  // Coverage rewrites the contracts, so tests of the bytecode itself run only under `hardhat test`.
  mocha: { grep: "the shipped bytecode", invert: true },
  onIstanbulComplete: requireFullCoverage,
};
