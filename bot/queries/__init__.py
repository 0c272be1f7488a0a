"""Lists, history and past calls, as one person or command may read them."""
