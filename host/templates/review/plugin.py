import weft


class OneRegistry(weft.Plugin):
    """Refuses a plan that brings in an image from another registry."""

    name = "plugin-name"
    version = "0.1.0"
    # Weft checks the step's config against this before anything runs.
    config_schema = weft.config_with(
        registry={"type": "string", "description": "Where new images come from; `registry.example.com` by default."},
    )

    def review(self, plan: weft.Plan) -> None:
        registry = self.config.get("registry", "registry.example.com")
        for change in plan.changes:
            for image in change.new_images():
                if not image.startswith(f"{registry}/"):
                    change.error("", f"`{image}` is not from {registry}")


Interceptor = weft.export(OneRegistry)
