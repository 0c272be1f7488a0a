"""Acting on requests: load the records, apply a rule, commit."""
