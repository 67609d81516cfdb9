// Checks the JavaScript client's types, and bundles it into the Python package, so that users need no build step.
// With CHECK=1 it changes nothing, and fails if the package's copy differs from the sources.
const fs = require("node:fs");
const path = require("node:path");
const { generateDtsBundle } = require("dts-bundle-generator");
const esbuild = require("esbuild");

const ROOT = path.join(__dirname, "..");
const ENTRY = path.join(ROOT, "client", "index.ts");
const FOLDER = path.join(ROOT, "node", "voxseal_node", "apps", "web", "static", "client");

/** The licence of each library that the bundle holds code from. */
function licences(metafile) {
  const [{ inputs }] = Object.values(metafile.outputs);
  const used = Object.keys(inputs).filter((file) => inputs[file].bytesInOutput);
  const folders = new Set(used.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const sections = [...folders].map((folder) => {
    const read = (name) => fs.readFileSync(path.join(ROOT, folder, name), "utf8");
    const { name, version } = JSON.parse(read("package.json"));
    const licence = fs.readdirSync(path.join(ROOT, folder)).find((file) => /^licen[cs]e/i.test(file));
    return `## ${name} ${version}\n\n${read(licence).trim()}\n`;
  });
  return ["# Libraries inside voxseal.js\n", ...new Set(sections.sort())].join("\n");
}

const { outputFiles, metafile } = esbuild.buildSync({
  absWorkingDir: ROOT,
  entryPoints: [ENTRY],
  bundle: true,
  format: "esm",
  target: "es2022",
  minify: true,
  keepNames: true,
  legalComments: "none",
  banner: { js: "/*! Voxseal, Apache-2.0. Built from client/ by `npm run build`. Libraries: LICENCES.md. */" },
  metafile: true,
  write: false,
});
const [types] = generateDtsBundle([{ filePath: ENTRY, output: { noBanner: true } }], {
  preferredConfigPath: path.join(ROOT, "client", "tsconfig.json"),
});
if (/^import /m.test(types)) throw new Error("The types need another package: mark what leaks as @internal");

const files = { "voxseal.js": outputFiles[0].text, "voxseal.d.ts": types, "LICENCES.md": licences(metafile) };
for (const [name, text] of Object.entries(files)) {
  const file = path.join(FOLDER, name);
  if (!process.env.CHECK) fs.writeFileSync(file, text);
  else if (fs.readFileSync(file, "utf8") !== text) throw new Error(`${name} is stale: run \`npm run build\``);
}
