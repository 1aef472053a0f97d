from hami_support import node  # noqa: F401
