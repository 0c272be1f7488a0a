"""Text as people write and read it: masking, characters, durations, dates and numbers."""
