// How `weft plugin build` has a plugin bundled. It puts this file in a folder of its own, inside the plugin's folder.

import { writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import path from "node:path";

const scratch = import.meta.dirname;

/** @param {string} file */
const fromFolder = (file) => path.relative(path.dirname(scratch), file).replaceAll("\\", "/");

/**
 * Leaves Weft's imports to the host. A source may name any 1.x version, and gets that of the WIT that it is built for.
 * @param {string} id
 */
const resolveId = (id) =>
  id.startsWith("weft:") ? { id: id.replace(/@1\.\d+\.\d+$/, "@wit-version"), external: true } : null;

/**
 * Runs in the plugin. It makes each error's stack name the author's own files and lines, in place of the bundle's.
 * @param {Record<string, string>} places
 */
function mapStacks(places) {
  const stack = Object.getOwnPropertyDescriptor(Error.prototype, "stack");
  Object.defineProperty(Error.prototype, "stack", {
    ...stack,
    get() {
      const frames = [...String(stack?.get?.call(this)).matchAll(/^(.*)@.*(?:plugin|weft-entry)\.js:(\d+):\d+$/gm)];
      return frames.flatMap(([, name, line]) => (line in places ? [`${name}@${places[line]}\n`] : [])).join("");
    },
  });
}

/** @type {(options: unknown, bundle: Record<string, {code: string, map: any, moduleIds: string[]}>) => void} */
const generateBundle = (_, bundle) => {
  const [chunk] = Object.values(bundle);
  const map = new SourceMap(JSON.parse(chunk.map.toString()));
  const lines = chunk.code.replace(/\/\/# sourceMappingURL=data:.*\s*$/, "").split("\n");
  /** @type {Record<string, string>} */
  const places = {};
  for (const [index, line] of lines.entries()) {
    const entry = map.findEntry(index, line.length);
    if ("generatedLine" in entry && entry.generatedLine === index && entry.originalSource) {
      places[index + 1] = `${entry.originalSource}:${entry.originalLine + 1}`;
    }
  }
  const own = Object.entries(places).filter(([, place]) => !/node_modules\/|^weft\.js:|^\.weft-build|\0/.test(place));
  chunk.code = `${lines.join("\n")}\n(${mapStacks})(${JSON.stringify(Object.fromEntries(own))});\n`;
  writeFileSync(path.join(scratch, "inputs.json"), JSON.stringify(chunk.moduleIds.map(fromFolder)));
};

/** @type {(source: string, map: string) => string} */
const sourcemapPathTransform = (source, map) => fromFolder(path.resolve(path.dirname(map), source));

export default {
  output: { sourcemap: "inline", dir: scratch, sourcemapPathTransform },
  plugins: [{ name: "weft", resolveId, generateBundle }],
};
