web: HOST=${HOST:-0.0.0.0} exec nodgate run
worker: exec nodgate run
