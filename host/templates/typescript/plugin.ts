import { configWith, plugin } from "./weft.js";

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "plugin-summary",
  // Weft checks the step's config against this before anything runs. It also gives `config` its type.
  configSchema: configWith({
    key: { type: "string", description: "The label's key; `team` by default." },
    value: { type: "string", description: "The label's value; `platform` by default." },
  }),

  needs: () => ({ write: ["/metadata/labels"] }),

  visit(object, { key = "team", value = "platform" }) {
    if (object.label(key) === undefined) {
      object.setLabel(key, value);
    }
  },
});
