import base64
import secrets

import weft

# On a Secret, the keys to generate, separated by commas.
GENERATE = "example.com/generate"


class Passwords(weft.Plugin):
    """Generates the passwords that a Secret asks for, once, and then keeps the live ones."""

    name = "passwords"
    version = "1.0.0"
    config_schema = weft.config_with(
        length={"type": "integer", "minimum": 16, "description": "How many characters a password has; 32 by default."},
    )

    def needs(self) -> weft.Needs:
        return {"kinds": ["Secret"], "write": ["/data"], "secrets": True, "generates": True}

    def visit(self, obj: weft.Object) -> None:
        wanted = [key.strip() for key in (obj.annotation(GENERATE) or "").split(",") if key.strip()]
        for key in wanted:
            at = weft.pointer("data", key)
            if obj.get(at) is not None or obj.get(weft.pointer("stringData", key)) is not None:
                continue
            if not weft.online():
                # A new password, applied by some other tool, would replace the one in use.
                obj.error(at, "cannot tell whether this password exists already; pass `--cluster`")
                continue
            live = obj.live()
            obj.set(at, (live and live.get(at)) or self.generate())

    def generate(self) -> str:
        length = self.config.get("length", 32)
        return base64.b64encode(secrets.token_urlsafe(length)[:length].encode()).decode()


Interceptor = weft.export(Passwords)
