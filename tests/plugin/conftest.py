from plugin_fixtures import bare_node  # noqa: F401
from plugin_fixtures import kubelet_node as node  # noqa: F401
from site_support import host  # noqa: F401
