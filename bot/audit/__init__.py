"""What follows from the audit trail: its seals, its index and a summary of each request."""
