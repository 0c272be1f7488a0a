"""Records and their Redis form."""
