"""Pure rules: frozen values in, a change out, and time as an argument."""
