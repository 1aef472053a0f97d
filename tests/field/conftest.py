from site_support import host  # noqa: F401
