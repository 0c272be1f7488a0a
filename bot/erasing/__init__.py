"""Taking a text or a person out of all that is stored."""
