"""The benchmark of several tenants on one GPU."""
