from hami_support import node  # noqa: F401
from site_support import host  # noqa: F401
