import weft


class AddLabel(weft.Plugin):
    """Gives every object a label, unless it has that one."""

    name = "plugin-name"
    version = "0.1.0"
    # Weft checks the step's config against this before anything runs.
    config_schema = weft.config_with(
        key={"type": "string", "description": "The label's key; `team` by default."},
        value={"type": "string", "description": "The label's value; `platform` by default."},
    )

    def needs(self) -> weft.Needs:
        return {"write": ["/metadata/labels"]}

    def visit(self, obj: weft.Object) -> None:
        key = self.config.get("key", "team")
        if obj.label(key) is None:
            obj.set_label(key, self.config.get("value", "platform"))


Interceptor = weft.export(AddLabel)
