import { configWith, plugin, Verdict } from "./weft.js";

type Status = { phase?: string };

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "plugin-summary",
  configSchema: configWith({}),

  needs: () => ({ kinds: ["Backup.example.com"] }),

  assess(backup) {
    const status = backup.get<Status>("/status") ?? {};
    if (Object.keys(status).length === 0) return Verdict.noStatus;
    if (status.phase === "Completed") return Verdict.ready;
    if (status.phase === "Failed") return Verdict.failed("the backup has failed");
    return Verdict.waiting("the backup has not completed");
  },
});
