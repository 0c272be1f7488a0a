"""From a call of a shell or a file tool to its facts."""
