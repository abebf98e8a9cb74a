// What `weft plugin build` compiles: plugin.js, with every export of the world plugin-with-hooks.

import { report } from "weft:plugin/manifests@1.1.0";
import * as source from "../plugin.js";

/** @type {Record<string, any>} */
const own = { ...source };

// weft.js puts the hooks inside the interceptor. A plugin that does without it exports them beside that.
const assessor = own.interceptor.readiness ?? own.readiness;
const reviewer = own.interceptor.review ?? own.review;
const hooks = { readiness: Boolean(assessor?.assess), review: Boolean(reviewer?.review) };

export const interceptor = {
  describe: () => own.interceptor.describe(),
  /** @param {string} config */
  configure(config) {
    const needs = { ...hooks, ...JSON.parse(own.interceptor.configure(config)) };
    // This cannot be an error, because a plugin from before hooks may use such a name for something else.
    for (const [hook, name] of Object.entries({ readiness: "assess", review: "review" })) {
      if (own[name] && !needs[hook]) report("warning", `\`${name}\` is not passed to \`plugin\`, so it is not a hook`);
    }
    return JSON.stringify(needs);
  },
  /** @param {string} config */
  intercept: (config) => own.interceptor.intercept(config),
};

export const readiness = {
  /** @type {(config: string, objects: unknown[]) => unknown[]} */
  assess: (config, objects) => assessor.assess(config, objects),
};

export const review = {
  /** @param {string} config */
  review: (config) => reviewer.review(config),
};
