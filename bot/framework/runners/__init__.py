"""Running the turns of an agent or a workflow."""
