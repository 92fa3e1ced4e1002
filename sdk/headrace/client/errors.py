"""How a plugin's failure looks from the host."""


class PluginError(Exception):
    """A plugin failed. Starting it again may help, unless the error is `fatal`."""

    def __init__(self, message: str, *, fatal: bool = False, bad_settings: bool = False) -> None:
        super().__init__(message)
        self.fatal = fatal or bad_settings
        self.bad_settings = bad_settings
