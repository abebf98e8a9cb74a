import weft


class Backups(weft.Plugin):
    """Waits for a Backup until its phase is Completed."""

    name = "plugin-name"
    version = "0.1.0"
    config_schema = weft.config_with()

    def needs(self) -> weft.Needs:
        return {"kinds": ["Backup.example.com"]}

    def assess(self, obj: weft.Snapshot) -> weft.Verdict:
        if not obj.get("/status"):
            return weft.NO_STATUS
        match obj.get("/status/phase"):
            case "Completed":
                return weft.READY
            case "Failed":
                return weft.failed("the backup has failed")
            case _:
                return weft.waiting("the backup has not completed")


Interceptor = weft.export(Backups)
