import { configWith, plugin } from "./weft.js";

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "Refuses a plan that brings in an image from another registry",
  // Weft checks the step's config against this before anything runs.
  configSchema: configWith({
    registry: { type: "string", description: "Where new images come from; `registry.example.com` by default." },
  }),

  /** @param {{registry?: string}} config */
  review(plan, config) {
    const { registry = "registry.example.com" } = config;
    for (const change of plan.changes) {
      for (const image of change.newImages()) {
        if (!image.startsWith(`${registry}/`)) change.error("", `\`${image}\` is not from ${registry}`);
      }
    }
  },
});
