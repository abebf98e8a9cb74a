import { configWith, plugin, Verdict } from "./weft.js";

export const interceptor = plugin({
  name: "plugin-name",
  version: "0.1.0",
  summary: "Waits for a Backup until its phase is Completed",
  configSchema: configWith({}),

  needs: () => ({ kinds: ["Backup.example.com"] }),

  assess(backup) {
    if (Object.keys(backup.get("/status") ?? {}).length === 0) return Verdict.noStatus;
    switch (backup.get("/status/phase")) {
      case "Completed":
        return Verdict.ready;
      case "Failed":
        return Verdict.failed("the backup has failed");
      default:
        return Verdict.waiting("the backup has not completed");
    }
  },
});
