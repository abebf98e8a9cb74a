import { configWith, plugin } from "./weft.js";

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "plugin-summary",
  // Weft checks the step's config against this before anything runs. It also gives `config` its type.
  configSchema: configWith({
    registry: { type: "string", description: "Where new images come from; `registry.example.com` by default." },
  }),

  review({ changes }, { registry = "registry.example.com" }) {
    for (const change of changes) {
      const foreign = change.newImages().filter((image) => !image.startsWith(`${registry}/`));
      for (const image of foreign) change.error("", `\`${image}\` is not from ${registry}`);
    }
  },
});
