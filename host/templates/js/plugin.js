import { configWith, plugin } from "./weft.js";

/** @typedef {{key?: string, value?: string}} Config */

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "Gives every object a label, unless it has that one",
  // Weft checks the step's config against this before anything runs.
  configSchema: configWith({
    key: { type: "string", description: "The label's key; `team` by default." },
    value: { type: "string", description: "The label's value; `platform` by default." },
  }),

  needs: () => ({ write: ["/metadata/labels"] }),

  /** @param {Config} config */
  visit(object, config) {
    const { key = "team", value = "platform" } = config;
    if (object.label(key) === undefined) {
      object.setLabel(key, value);
    }
  },
});
