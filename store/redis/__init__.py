"""The connection to Redis; the only importer of its driver."""
