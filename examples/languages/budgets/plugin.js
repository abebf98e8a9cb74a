import { add, configWith, inputs, plugin } from "./weft.js";

/** @import { Manifest, Snapshot } from "./weft.js" */

/**
 * Whether a budget is this workload's own, or selects its pods. A pod under two budgets cannot be evicted at all,
 * so one that selects by expressions is taken to.
 * @type {(budget: Snapshot, workload: Manifest) => boolean}
 */
const covers = (budget, workload) => {
  const labels = workload.get("/spec/template/metadata/labels") ?? {};
  const selects = Object.entries(budget.get("/spec/selector/matchLabels") ?? {}).every(([k, v]) => labels[k] === v);
  const [ours, theirs] = [workload.identity, budget.identity];
  return ours.namespace === theirs.namespace && (selects || ours.name === theirs.name);
};

export const interceptor = plugin({
  name: "budgets",
  version: "1.0.0",
  summary: "Adds a PodDisruptionBudget for each replicated workload that has none",
  configSchema: configWith({
    maxUnavailable: { type: ["integer", "string"], description: "How many pods may be down at once; 1 by default." },
  }),

  needs: () => ({ kinds: ["Deployment.apps", "StatefulSet.apps"], add: true }),

  /** @param {{maxUnavailable?: number | string}} config */
  visit(workload, config) {
    const isReplicated = workload.get("/spec/replicas") > 1;
    if (isReplicated && !inputs("PodDisruptionBudget.policy").some((budget) => covers(budget, workload))) {
      const { name, namespace } = workload.identity;
      const spec = { maxUnavailable: config.maxUnavailable ?? 1, selector: workload.get("/spec/selector") };
      add({ apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name, namespace }, spec });
    }
  },
});
