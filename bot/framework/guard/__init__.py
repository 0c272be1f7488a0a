"""The middleware that lets a gated tool run only through the journal."""
