"""What follows from the audit trail: its seals, its index, history and reports."""
