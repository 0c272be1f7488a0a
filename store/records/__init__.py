"""All that is stored. This folder is the format."""
